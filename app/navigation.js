// Moving between views: the browser's history, and the list of pages on a phone.

// Streamlit adds a history entry for the page and one for each write of the query. Back must undo
// one action of the visitor's, so whatever follows an action's first entry replaces it.
function keepOneEntryPerAction() {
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

// The list would go on covering the page that was chosen from it.
function closePages({ target }) {
  if (!target.closest("[data-testid=stSidebarNavLink]")) return;
  document.querySelector("[data-testid=stSidebarCollapseButton] button").click();
}

export default function () {
  if (Object.hasOwn(history, "pushState")) return; // it has run on an earlier page
  keepOneEntryPerAction();
  addEventListener("click", closePages);
}
