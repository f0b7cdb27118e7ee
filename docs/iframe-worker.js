// A page that is opened from a folder may not start a Worker, and the search needs one. This stand-in runs the
// worker's script in a hidden frame. Its file name keeps Zensical's offline mode from loading one from the internet.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      this.frame = Object.assign(document.createElement("iframe"), { hidden: true });
      document.body.append(this.frame);
      const inside = this.frame.contentWindow;
      inside.postMessage = (data) => this.onmessage?.({ data: structuredClone(data) });
      const script = Object.assign(inside.document.createElement("script"), { src: url });
      this.loaded = new Promise((resolve) => (script.onload = () => resolve(inside)));
      inside.document.head.append(script);
    }

    postMessage(data) {
      this.loaded.then((inside) => inside.onmessage({ data: structuredClone(data) }));
    }

    terminate() {
      this.frame.remove();
    }
  };
}
