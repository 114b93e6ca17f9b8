// Draws each graph's adjacency and attention from the JSON beside its canvases.
const SIDE = 600, MARGIN = 44, DARKEST = [16, 62, 120];

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

// `cells` holds a byte for each pair of `names`. Both matrices get `slots` rows, so they line up.
function draw(canvas, cells, names, slots, describe) {
  canvas.width = canvas.height = MARGIN + SIDE + 2;
  const pen = canvas.getContext("2d"), count = names.length, step = SIDE / slots;
  const edge = (index) => MARGIN + Math.round(index * step);
  cells.forEach((cell, index) => {
    if (!cell) return;
    const row = Math.floor(index / count), column = index % count;
    pen.fillStyle = `rgb(${DARKEST.map((dark) => 255 + ((dark - 255) * cell) / 255)})`;
    pen.fillRect(edge(column), edge(row), edge(column + 1) - edge(column), edge(row + 1) - edge(row));
  });
  pen.strokeStyle = "#8a94a0";
  pen.strokeRect(MARGIN, MARGIN, count * step, count * step);

  pen.font = "21px sans-serif";
  pen.fillStyle = "#5b6573";
  pen.textBaseline = "middle";
  const every = [1, 2, 5, 10, 20, 50, 100].find((gap) => gap * step >= 40), last = count - 1;
  names.forEach((name, index) => {
    if (index < last && (index % every || (last - index) * step < 30)) return;
    const middle = MARGIN + (index + 0.5) * step, label = name.slice(0, 4);
    pen.textAlign = "right";
    pen.fillText(label, MARGIN - 6, middle, MARGIN - 6);
    pen.textAlign = index === last && step < 30 ? "right" : "center";
    pen.fillText(label, pen.textAlign === "right" ? edge(count) : middle, MARGIN - 16, MARGIN - 6);
  });

  const readout = canvas.nextElementSibling;
  canvas.onmousemove = (event) => {
    const at = (offset) => Math.floor(((offset * canvas.width) / canvas.clientWidth - MARGIN) / step);
    const row = at(event.offsetY), column = at(event.offsetX);
    if (row in names && column in names) {
      readout.textContent = `${names[row]} → ${names[column]}: ${describe(cells[row * count + column])}`;
    }
  };
  canvas.onmouseleave = () => (readout.textContent = `Darkest: ${describe(255)}`);
  canvas.onmouseleave();
}

for (const source of document.querySelectorAll(".panels script")) {
  const maps = JSON.parse(source.textContent), find = (name) => source.parentNode.querySelector(name);
  const slots = maps.slots ?? maps.names.length;
  const edges = bytes(maps.adjacency).map((cell) => cell * 255);
  draw(find(".adjacency"), edges, maps.names, slots, (cell) => (cell ? "an edge" : "no edge"));
  if (!maps.layers) continue;

  const weights = bytes(maps.weights), layer = find(".layer"), head = find(".head");
  const names = [...maps.names, "T"].slice(0, slots);
  layer.onchange = head.onchange = () => {
    const view = layer.selectedIndex * maps.views + head.selectedIndex;
    const cells = weights.subarray(view * slots ** 2, (view + 1) * slots ** 2);
    const describe = (cell) => ((maps.peaks[view] * cell) / 255).toFixed(3);
    draw(find(".attention"), cells, names, slots, describe);
  };
  layer.onchange();
}
