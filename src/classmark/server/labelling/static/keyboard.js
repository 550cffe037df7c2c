// Turn key presses into shortcuts. A held key, and a key typed into a field, is no shortcut.

const FIELD_SELECTOR = "input:not([type=checkbox]), textarea, select";

/** Call `handleShortcut(key, event)` for each shortcut; it returns whether it used the key. */
export function listenForShortcuts(handleShortcut) {
  // Capturing, so that a held Enter reaches no button or field either.
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") {
      event.preventDefault();
      event.stopPropagation();
    }
  }, true);
  addEventListener("keydown", (event) => {
    if (event.repeat || event.isComposing || event.defaultPrevented || event.target.closest(FIELD_SELECTOR)) return;
    if (event.key === "Enter" && event.target.closest("button, a")) return;
    const key = getShortcutKey(event);
    if (key && handleShortcut(key, event)) event.preventDefault();
  });
}

function getShortcutKey(event) {
  if (event.ctrlKey || event.metaKey) return event.key.toLowerCase() === "z" && !event.altKey && !event.shiftKey ? "ArrowLeft" : null;
  if (event.altKey) return null;
  if (event.key === "/" || event.key === "=") return event.key;
  // By position, because some layouts need Shift for digits or have other digits.
  const digit = !event.shiftKey && /^Digit([1-9])$/.exec(event.code);
  return digit ? digit[1] : event.key;
}

/** Return whether `key` is a letter, which starts the type-ahead. */
export const isLetterKey = (key) => /^\p{L}$/u.test(key) || key === "Process";
