// Transient messages, for the eye and for screen readers.

const TOAST_DURATION_MS = 6000;
let toastTimer;

/** Show `message` over the page for `durationMs`, without moving any content. */
export function showToast(message, durationMs = TOAST_DURATION_MS) {
  const toast = document.getElementById("toast");
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), durationMs);
}

/** Have a screen reader speak `message`. */
export function announceMessage(message) {
  document.getElementById("announcer").textContent = message;
}
