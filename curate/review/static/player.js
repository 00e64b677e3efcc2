// One clock for several videos, or for none. It counts frames: in every clip, frame k is shown at k / fps.

import { el } from "dom";

const SPEEDS = [0.25, 0.5, 1, 2, 4];
const FAR_SECONDS = 1; // a video that is further out of step jumps; a nearer one catches up
let speed = 1; // outlasts the episode

export class Player {
  frame = 0;
  playing = false;
  #position = 0; // in frames, with a fraction
  #tracks = [];
  #listeners = [];
  #request;

  constructor(fps, length, loops = false) {
    Object.assign(this, { fps, length, loops });
  }

  get speed() {
    return speed;
  }

  /** `listener` hears of every change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(this.frame);
  }

  /** The video shows `length` of its frames, from `start` on. */
  add(video, start = 0, length = this.length) {
    const track = { video, start, length };
    this.#tracks.push(track);
    video.addEventListener("loadedmetadata", () => this.#place(track));
  }

  seek(frame) {
    this.#position = Math.max(0, Math.min(this.length - 1, frame)) + 0.5;
    for (const track of this.#tracks) this.#place(track);
    this.#announce();
  }

  nudge(frames) {
    this.pause();
    this.seek(this.frame + frames);
  }

  play() {
    if (this.playing) return;
    if (this.frame >= this.length - 1) this.seek(0);
    this.playing = true;
    this.#request = requestAnimationFrame((now) => this.#tick(now, now));
    this.#announce();
  }

  pause() {
    if (!this.playing) return;
    this.playing = false;
    cancelAnimationFrame(this.#request);
    for (const { video } of this.#tracks) video.pause();
    this.seek(this.frame);
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  changeSpeed(steps, around = false) {
    const place = SPEEDS.indexOf(speed) + steps;
    speed = SPEEDS[around ? place % SPEEDS.length : place] ?? speed;
    this.#announce();
  }

  #timeOf({ start, length }) {
    return (start + Math.min(this.#position, length - 0.5)) / this.fps;
  }

  #place(track) {
    if (track.video.readyState) track.video.currentTime = this.#timeOf(track);
  }

  #isOver(track) {
    const { video, length } = track;
    return video.ended || this.#position >= length - 0.5 || this.#timeOf(track) >= video.duration;
  }

  /** The first running video leads, since it cannot be hurried. Without one, the wall clock does. */
  #tick(now, before) {
    const loaded = this.#tracks.filter(({ video }) => video.readyState && !video.error);
    const running = loaded.filter((track) => !this.#isOver(track));
    const waiting = this.#tracks.some(({ video }) => video.classList.contains("loading"));
    if (running.length) this.#position = Math.max(0, running[0].video.currentTime * this.fps - running[0].start);
    else if (!waiting) this.#position += (Math.min(now - before, 250) / 1000) * this.fps * speed;
    for (const track of loaded) {
      if (running.includes(track) && !waiting) this.#follow(track);
      else if (!track.video.paused) {
        track.video.pause();
        this.#place(track);
      }
    }
    this.#request = requestAnimationFrame((next) => this.#tick(next, now));
    if (this.#position < this.length - 0.5) return this.#announce();
    this.frame = this.length - 1;
    if (this.loops) this.seek(0);
    else this.pause();
  }

  #follow(track) {
    const { video } = track;
    const lag = this.#timeOf(track) - video.currentTime;
    if (Math.abs(lag) > FAR_SECONDS * speed && !video.seeking) this.#place(track);
    const rate = speed * (Math.abs(lag) * this.fps < 0.75 ? 1 : lag > 0 ? 1.25 : 0.75);
    if (video.playbackRate !== rate) video.playbackRate = rate;
    if (video.paused) video.play().catch(() => {}); // a pause or a new source interrupted it
  }

  #announce() {
    this.frame = Math.min(this.length - 1, Math.floor(this.#position));
    for (const listener of this.#listeners) listener(this.frame);
  }
}

/** Play, speed, and where it stands. `describe` turns a frame into words. */
export function transport(player, describe) {
  const [pace, clock] = [new Text(), new Text()];
  const play = el("button.play", { onclick: () => player.toggle() });
  const faster = el("button.speed", { onclick: () => player.changeSpeed(1, true), title: "Speed: [ and ]" }, pace);
  player.watch((frame) => {
    play.ariaLabel = player.playing ? "Pause" : "Play";
    pace.data = `${player.speed}×`;
    clock.data = describe(frame);
  });
  return el(".transport", play, faster, el("span.clock", clock));
}
