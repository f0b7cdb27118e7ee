// Figures are drawn as they come into view, so that a page with hundreds of them opens at once.
const axis = { gridcolor: "#e8ecf0", linecolor: "#aab3bd", zerolinecolor: "#c5ccd4", automargin: true };
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2530" },
    colorway: ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888"],
    margin: { l: 56, r: 12, t: 32, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    xaxis: axis,
    yaxis: axis,
  },
};
const config = { responsive: true, displaylogo: false, typesetMath: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };
const plots = document.querySelectorAll("figure .plot");

function draw(plot) {
  if (plot.data) return;
  const { data, layout } = JSON.parse(plot.previousElementSibling.textContent);
  // On a touch screen a drag scrolls the page; the toolbar still offers zoom.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  Plotly.newPlot(plot, data, { template, dragmode, ...layout }, config);
}

function fitFor(printing) {
  document.body.classList.toggle("printing", printing);
  for (const plot of plots) {
    if (plot.data) Plotly.relayout(plot, { autosize: true });
    else if (printing && !plot.closest(".screen-only")) draw(plot);
  }
}

const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "800px" },
);
plots.forEach((plot) => watcher.observe(plot));
addEventListener("beforeprint", () => fitFor(true));
addEventListener("afterprint", () => fitFor(false));
