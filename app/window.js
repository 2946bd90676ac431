// What the pages need of the browser's window: its history, and whether it is narrow.

function keepHistory() {
  // Streamlit adds an entry for the page and one for each write of the query. Back must undo
  // one action of the visitor's, so whatever follows an action's first entry replaces it.
  let acted = false;
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => {
    acted ? push(...entry) : history.replaceState(...entry);
    acted = false;
  };
  for (const action of ["pointerup", "click", "keydown"]) {
    addEventListener(action, () => (acted = true), true);
  }
  addEventListener("popstate", () => (acted = false));
}

export default function ({ data, setStateValue }) {
  if (!window.gdnKeepsHistory) keepHistory();
  window.gdnKeepsHistory = true;

  const phone = matchMedia("(max-width: 640px)");
  phone.onchange = () => setStateValue("narrow", phone.matches);
  if (phone.matches !== data.narrow) phone.onchange();
  return () => (phone.onchange = null);
}
