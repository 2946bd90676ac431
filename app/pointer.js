// Reports clicks and drags on the chart beside it. Streamlit replaces a chart whenever its rows
// change, with any gesture under way, so gestures are followed here, where they outlive it.

const STILL = 8; // pixels; Plotly's own limit between a click and a drag

export default function ({ data, parentElement, setTriggerValue }) {
  const frame = parentElement.closest("[data-testid=stVerticalBlock]");
  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  const known = new WeakSet();
  let hovered, pressed, answered;

  const near = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) < STILL;

  function click({ customdata, x, y, data: trace }) {
    if (!data.clicks || answered) return;
    answered = true;
    if (ArrayBuffer.isView(customdata)) customdata = [...customdata];
    setTriggerValue("click", { customdata, cell: trace.type === "heatmap" ? [y, x] : null });
  }

  function meet({ target }) {
    const plot = target.closest(".js-plotly-plot");
    if (!plot?.on || known.has(plot)) return;
    known.add(plot);
    plot.on("plotly_hover", ({ points, event }) => (hovered = { point: points[0], event }));
    plot.on("plotly_click", ({ points }) => listening.signal.aborted || click(points[0]));
  }

  function timeAxis(area) {
    if (!data.narrows || !area.matches(".nsewdrag")) return null;
    const number = area.dataset.subplot.match(/^x(\d*)/)[1];
    const axis = area.closest(".js-plotly-plot").layout[`xaxis${number}`];
    return axis.fixedrange ? null : { range: [...axis.range], box: area.getBoundingClientRect() };
  }

  function press(event) {
    meet(event);
    answered = false;
    pressed = event.button === 0 && { event, axis: timeAxis(event.target) };
  }

  function release(event) {
    if (!pressed) return;
    const { event: start, axis } = pressed;
    pressed = null;
    const plotlyAnswers = start.target.matches(".nsewdrag") && start.target.isConnected;
    if (axis && Math.abs(event.clientX - start.clientX) >= STILL) {
      const share = ({ clientX }) => (clientX - axis.box.left) / axis.box.width;
      answered = true;
      setTriggerValue("drag", { range: axis.range, shares: [start, event].map(share) });
    } else if (!plotlyAnswers && hovered?.event && near(event, hovered.event)) {
      click(hovered.point);
    }
  }

  frame.addEventListener("pointermove", meet, options);
  frame.addEventListener("pointerdown", press, options);
  addEventListener("pointerup", release, options);
  addEventListener("pointercancel", () => (pressed = null), options);
  // Plotly would keep a finger from scrolling the page.
  frame.addEventListener("touchstart", (event) => event.stopPropagation(), options);
  return () => listening.abort();
}
