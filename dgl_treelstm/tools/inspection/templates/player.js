// The buttons and the slider that go through `count` steps. `show` gets a step's number, and
// whether a control asked for it, which is not so for the steps that Play takes by itself.
class Player {
  constructor(controls, count, delay, show) {
    const [back, play, next, slider] = controls.querySelectorAll("button, input");
    Object.assign(this, { back, play, next, slider, last: count - 1, show });
    for (const control of [back, play, next, slider]) control.disabled = !count;
    slider.max = this.last;
    slider.oninput = () => this.go(Number(slider.value));
    back.onclick = () => this.go(this.now - 1);
    next.onclick = () => this.go(this.now + 1);
    play.onclick = () => {
      if (this.timer) return this.pause();
      play.textContent = "Pause";
      this.timer = setInterval(() => this.go(this.now + 1, false), delay);
      this.go(this.now === this.last ? 0 : this.now);
    };
  }

  // Moves the controls alone.
  set(number) {
    const focused = document.activeElement;
    this.slider.value = this.now = number;
    this.back.disabled = number === 0;
    this.next.disabled = number === this.last;
    if (focused.disabled) this.slider.focus({ preventScroll: true }); // A disabled button would swallow the keys.
    if (number === this.last) this.pause();
  }

  go(number, isAsked = true) {
    this.set(number);
    this.show(number, isAsked);
  }

  pause() {
    this.timer = clearInterval(this.timer);
    this.play.textContent = "Play";
  }
}
