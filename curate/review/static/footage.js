// A camera's clip in a <video>. If the browser cannot play one form of it, the next is fetched.

import { el, fill } from "dom";
import { cameraName, capital, count } from "format";
import { clip, FORMS } from "source";
import { state } from "state";

const firstForm = new Map(); // by camera: the first that this browser has not refused

export const fetchAhead = (at, camera) => clip(at, camera, FORMS[firstForm.get(camera) ?? 0]);

/** Returns the figure and its video. Both are let go when `signal` aborts. */
export function footage(at, camera, signal, caption = cameraName(state.data.cameras[camera])) {
  const video = el("video.loading", { muted: true, playsInline: true, preload: "auto", disablePictureInPicture: true });
  const remark = el("span.remark");
  const figure = el("figure", video, el("figcaption", caption), remark);
  const [frames, fps] = [state.data.lengths[at], state.data.fps];
  let form = firstForm.get(camera) ?? 0;

  function giveUp(words) {
    video.classList.replace("loading", "failed");
    fill(remark, capital(words));
  }

  async function load() {
    try {
      const blob = await clip(at, camera, FORMS[form]);
      if (signal.aborted) return;
      URL.revokeObjectURL(video.src);
      video.src = URL.createObjectURL(blob);
    } catch (error) {
      giveUp(error.message);
    }
  }

  function tryNextForm() {
    if (++form === FORMS.length) return giveUp("This browser cannot play the footage");
    if (!video.videoWidth) firstForm.set(camera, form);
    video.classList.add("loading");
    load();
  }

  function loaded() {
    if (!video.videoWidth) return tryNextForm();
    const missing = frames - Math.round(video.duration * fps);
    video.classList.remove("loading");
    figure.style.setProperty("--aspect", video.videoWidth / video.videoHeight);
    fill(remark, missing > 2 && `The footage ends ${count(missing)} frames early`);
  }

  figure.ondblclick = () => (document.fullscreenElement ? document.exitFullscreen() : figure.requestFullscreen());
  video.addEventListener("error", tryNextForm, { signal });
  video.addEventListener("loadeddata", loaded, { signal });
  signal.addEventListener("abort", () => {
    URL.revokeObjectURL(video.src);
    video.removeAttribute("src");
    video.load(); // frees the decoder, of which a browser has few
  });
  load();
  return { figure, video };
}
