// Lists what a reader could not make out on the page as it is laid out now.
() => {
  const faults = [];
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = new Map();
  const luminance = (colour) => {
    if (!known.has(colour)) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
      const linear = (level) => (level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => linear(it / 255));
      known.set(colour, 0.2126 * red + 0.7152 * green + 0.0722 * blue);
    }
    return known.get(colour);
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  // As WCAG defines it.
  const contrast = (colour, element) => {
    const ratio = (luminance(colour) + 0.05) / (luminance(behind(element)) + 0.05);
    return Math.max(ratio, 1 / ratio);
  };

  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const element of document.body.querySelectorAll("*")) {
    if (![...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) continue;
    const style = getComputedStyle(element);
    if (parseFloat(style.fontSize) < 11) faults.push(`small text: ${element.textContent}`);
    if (contrast(style.color, element) < 4.5) faults.push(`faint text: ${element.textContent}`);
  }
  for (const graph of document.querySelectorAll("details")) {
    const colours = new Map();
    for (const piece of graph.querySelectorAll(".piece")) {
      const edges = piece.querySelector("svg").getBoundingClientRect();
      if (Math.abs(edges.height - piece.offsetHeight) > 0.5) faults.push("edges and rows are out of step");
      for (const row of piece.querySelectorAll("p:not(.port, .folded)")) {
        const [dot, number, name] = row.children;
        const colour = getComputedStyle(dot).backgroundColor;
        colours.set(row.className, colour);
        if (contrast(colour, piece) < 3) faults.push(`a faint dot: ${row.className}`);
        if (dot.getBoundingClientRect().right > number.getBoundingClientRect().left) faults.push("a dot covers text");
        if (name.clientWidth < Math.min(name.scrollWidth, 140)) faults.push(`cut short: ${name.textContent}`);
      }
    }
    if (new Set(colours.values()).size < colours.size) faults.push("two places have one colour");
  }
  if (![...document.querySelectorAll("use")].some((edges) => edges.getBBox().height > 0)) faults.push("no edges");
  return faults;
};
