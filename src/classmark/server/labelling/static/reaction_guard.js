// Drop input that was made before a person could have seen the rows that it would apply to.

import { showToast } from "./notices.js";

const MIN_REACTION_MS = 200;

/** Guards the actions on the rows in `element`, which has `data-ready` while they are accepted. */
export class ReactionGuard {
  #element;
  #readyTime = Infinity;
  #timer;

  constructor(element) {
    this.#element = element;
  }

  /** Record that new rows were just rendered. */
  restartDelay() {
    this.#block();
    this.#readyTime = performance.now() + MIN_REACTION_MS;
    this.#timer = setTimeout(() => this.#element.toggleAttribute("data-ready", true), MIN_REACTION_MS);
  }

  /** Return whether `event` is late enough. Its own time counts, even if the page handles it later. */
  isAccepted(event) {
    if (event.timeStamp < this.#readyTime) showToast("Ignored: that came before you could see the row.", 1500);
    return event.timeStamp >= this.#readyTime;
  }

  /** Run the asynchronous `action` if `event` is accepted, and accept nothing until it has ended. */
  async runAction(event, action) {
    if (!this.isAccepted(event)) return;
    this.#block();
    try {
      await action();
    } finally {
      this.restartDelay();
    }
  }

  #block() {
    this.#readyTime = Infinity;
    clearTimeout(this.#timer);
    this.#element.removeAttribute("data-ready");
  }
}
