// The Label tab's keys, guards against answering for a row that nobody has seen yet, and drags.
// The listeners serve every workbench on the page, and come before JupyterLab's own shortcuts.
if (!window.irisCalibKeys) {
  window.irisCalibKeys = true;
  const KEYS = { p: ".ic-pass", f: ".ic-fail", s: ".ic-skip", b: ".ic-back" };
  const stop = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  // A button that is then disabled would drop the focus, and a list would take the keys.
  const focus = (tab) => {
    tab.tabIndex = -1;
    tab.focus({ preventScroll: true });
  };
  const listen = (type, listener) => window.addEventListener(type, listener, true);

  // Not on release: the last value of a drag can reach the kernel after that would.
  listen("pointerdown", (event) => {
    const slider = event.target.closest?.(".ic-bench .widget-slider");
    slider?.closest(".ic-bench").querySelector(".ic-grab")?.click();
  });

  listen("click", (event) => {
    const button = event.target.closest?.(".ic-bench .ic-answer");
    const tab = event.target.closest?.(".ic-labelling");
    if (tab && !event.target.closest("input, select, label")) focus(tab);
    if (event.target.closest?.(".ic-bench .lm-TabBar-tab")) {
      const labelling = event.target.closest(".ic-bench").querySelector(".ic-labelling");
      if (labelling?.offsetParent) focus(labelling);
    }
    if (!button) return;
    // The kernel draws the row anew after each answer. Until then, a press would be for the next.
    const shown = tab?.querySelector(".ic-asked");
    if (event.detail > 1 || shown?.answered) return stop(event);
    if (shown) shown.answered = true;
  });

  listen("change", (event) => {
    if (event.target.matches?.(".ic-labelling :is(select, [type=checkbox])")) {
      focus(event.target.closest(".ic-labelling"));
    }
  });

  listen("keydown", (event) => {
    const tab = event.target.closest?.(".ic-labelling");
    if (!tab || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("[type=text], select")) {
      if (event.key === "Enter" && event.target.matches("input")) setTimeout(() => focus(tab));
      return;
    }
    const key = event.key.toLowerCase();
    const button = tab.querySelector(/^\d$/.test(key) ? `.ic-grade-${key}` : KEYS[key] ?? ":not(*)");
    // Any other letter would be a command to the notebook, such as to cut this cell.
    if (button || /^\w$/.test(key)) stop(event);
    if (button?.offsetParent && !event.repeat) button.click();
  });
}
