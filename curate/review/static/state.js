// What the views share, and how they hear of changes. An episode is known by `at`, its position in the dataset.

export const state = {
  data: null, // event "data", and "flags" when its flagged episodes have come
  conditions: [], // these three: event "rows", and then "filter" unless only the order changed
  sort: { key: "episode_index", descending: false },
  rows: [],
  view: "overview", // these three: event "place"
  at: null,
  queue: { title: "", rows: [] }, // what the keys step through in the episode view
  panel: "clean_panel", // this, and the unsaved marks: event "marks"
  player: null, // the one that the keys steer
};

const events = new EventTarget();

export const emit = (name) => events.dispatchEvent(new Event(name));

export function on(names, listener) {
  for (const name of names.split(" ")) events.addEventListener(name, () => listener());
}
