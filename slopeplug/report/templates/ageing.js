// A page that is not renewed says so, by the reader's own clock.
function showAge() {
  const banner = document.getElementById("old");
  const minutes = (Date.now() - Date.parse(banner.dataset.asOf)) / 60000;
  const [count, unit] = minutes < 120 ? [minutes, "min"] : minutes < 4320 ? [minutes / 60, "h"] : [minutes / 1440, "days"];
  banner.hidden = minutes * 60 <= Number(banner.dataset.freshSeconds);
  banner.firstElementChild.textContent = `${Math.round(count)} ${unit}`;
  document.body.classList.toggle("old", !banner.hidden);
}
showAge();
setInterval(showAge, 10000);
