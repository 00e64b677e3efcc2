// Where the data comes from: the server, or the file itself.

import { byId } from "dom";
import { bytes } from "packing";
import { emit, state } from "state";

const carried = JSON.parse(byId("carried").textContent);
byId("carried").remove();

const playsH264 = document.createElement("video").canPlayType('video/mp4; codecs="avc1.42E01E"');

export const served = !carried;
export const FORMS = served ? ["copy", playsH264 && "h264", "vp9"].filter(Boolean) : ["small"];

const CONFLICT = 409;
const MOST_KEPT = 32;
const kept = new Map();

async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Run curate report again.");
  });
  if (response.ok) return response;
  throw Object.assign(new Error(await response.text()), { status: response.status });
}

/** The latest answers are kept, so that stepping back, or on to what was fetched ahead, is instant. */
function remembered(path, parse) {
  const key = `${state.data.version} ${path}`;
  const forget = (error) => {
    kept.delete(key);
    if (error.status === CONFLICT) emit("suspect");
    throw error;
  };
  const answer = kept.get(key) ?? request(path).then(parse).catch(forget);
  kept.delete(key);
  kept.set(key, answer);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  return answer;
}

const address = (at) => `episodes/${state.data.episodes[at]}/${state.data.ids[at]}`;

function packed(at) {
  const episode = carried.episodes[state.data.episodes[at]];
  if (!episode) throw new Error("To keep this file small, it has no plots or footage of this episode.");
  return episode;
}

export const overview = async () => carried?.overview ?? (await request("overview")).json();
export const flagged = async (version) => carried?.flagged ?? (await request(`flagged/${version}`)).json();
export const version = async () => (await request("version")).json();
export const thumbnail = (at) => (served ? `${address(at)}/thumbnail` : carried.thumbnails[state.data.episodes[at]]);
export const details = async (at) => (served ? remembered(address(at), (answer) => answer.json()) : packed(at).details);

export async function clip(at, camera, form) {
  if (served) return remembered(`${address(at)}/clips/${camera}/${form}`, (answer) => answer.blob());
  if (!packed(at).clips[camera]) throw new Error("This footage cannot be decoded");
  return new Blob([bytes(packed(at).clips[camera])], { type: "video/webm" });
}

export async function save(changes) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(changes) };
  return (await request("save", options)).json();
}

export async function plotlyAddress() {
  if (served) return "plotly.js";
  const stream = new Blob([bytes(carried.plotly)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const headers = { "Content-Type": "text/javascript;charset=utf-8" };
  return URL.createObjectURL(await new Response(stream, { headers }).blob());
}
