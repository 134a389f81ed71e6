// How a player in a notebook and its Python object follow one another.
//
// A widget's view is lost with its kernel, so the output is HTML that plays by itself. The widget's
// model, which needs no view, meets it through events on the window for as long as the kernel lives.

function channel(name, signal) {
  return {
    send: (type, detail) => window.dispatchEvent(new CustomEvent(`${name}:${type}`, { detail })),
    on: (type, action) => window.addEventListener(`${name}:${type}`, (event) => action(event.detail), { signal }),
  };
}

async function playLinked(host, data, name) {
  const player = new Player(host, await Tape.load(data));
  link(new WeakRef(player), channel(name)); // the window must not keep a cleared output's trace
}

function link(reference, { send, on }) {
  let isLinked = false, hasMoved = false;
  reference.deref().onMove = (position) => ((hasMoved = true), send("moved", position));
  on("told", (position) => {
    const player = reference.deref(), isAhead = hasMoved && !isLinked; // it moved before the model loaded
    isLinked = true;
    if (player && isAhead) send("moved", player.position);
    else player?.follow(position);
  });
  send("ask");
}

// The output of a cell. Its table stands in until the player is ready, and where scripts do not run.
async function playOutput(script, data, name) {
  const host = element("div"), table = script.previousElementSibling;
  script.before(host);
  await playLinked(host, data, name);
  table.remove();
}

const widget = {
  initialize({ model }) {
    const closing = new AbortController(), { send, on } = channel(model.get("_channel"), closing.signal);
    const tell = () => send("told", { step: model.get("step"), format: model.get("format") });
    on("moved", ({ step, format }) => {
      model.set("step", step);
      model.set("format", format);
      model.save_changes();
    });
    on("ask", tell);
    model.on("change:step", tell);
    model.on("change:format", tell);
    tell();
    return () => closing.abort();
  },

  // Only inside another widget, such as a box.
  render({ model, el }) {
    playLinked(el.appendChild(element("div")), model.get("_data"), model.get("_channel"));
  },
};
