// Files that are chosen, dropped or pasted: a picture is searched by, and videos and their subtitles join the library.

import { NO_ANSWER, failure } from "./api.js";
import { byId, counted } from "./dom.js";
import { searchByPicture } from "./search.js";
import { state, update, watch } from "./store.js";
import { reloadLibrary } from "./sync.js";

const isSubtitles = (file) => /\.(srt|vtt|ass|ssa)$/i.test(file.name);
const stemOf = (name) => name.replace(/\.[^.]*$/, "").normalize("NFC").toLowerCase();

// Not `fetch`, which doesn't tell how much it has sent.
const send = (file, path, fields) =>
  new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", `api/${path}?${new URLSearchParams(fields)}`);
    request.upload.onprogress = ({ loaded, total }) => update({ upload: { task: `Adding ${file.name}`, share_done: loaded / total } });
    request.onload = () => (request.status === 201 ? resolve(request.response) : reject(failure(request.status, request.response)));
    request.onerror = () => reject(new Error(state.offline ? NO_ANSWER : "It could not be sent. A folder can't be: choose its files."));
    request.send(file);
  });

// Subtitles go to the video that they are named after: one that was sent under that name, or else one in the library.
function sendSubtitles(file, sent) {
  const name = file.name.normalize("NFC");
  const inLibrary = state.library.videos.map(({ id, name: own }) => [stemOf(own.split(/[/\\]/).at(-1)), id]);
  const owners = [...sent, ...inLibrary].filter(([stem]) => name.toLowerCase().startsWith(`${stem}.`));
  const [stem, id] = owners.sort(([a], [b]) => b.length - a.length)[0] ?? [];
  if (!id) throw new Error("Subtitles need their video's name, as talk.srt has that of talk.mp4.");
  return send(file, `videos/${id}/subtitles`, { ending: name.slice(stem.length) });
}

// By stem, the ids of the videos that this tab has sent, whatever the library calls them.
const sent = new Map();

async function addVideos(files) {
  const notes = [];
  const added = { video: 0, "subtitle file": 0 };
  for (const file of [...files.filter((each) => !isSubtitles(each)), ...files.filter(isSubtitles)]) {
    update({ upload: { task: `Adding ${file.name}` } });
    try {
      const { id, name, is_new: isNew } = await (isSubtitles(file) ? sendSubtitles(file, sent) : send(file, "videos", { name: file.name }));
      if (!isSubtitles(file)) sent.set(stemOf(file.name), id);
      if (isNew) added[isSubtitles(file) ? "subtitle file" : "video"] += 1;
      else notes.push({ text: `${file.name} is in the library already, as ${name}.` });
    } catch (error) {
      notes.push({ text: error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}`, isError: true });
    }
  }
  await reloadLibrary();
  const counts = Object.entries(added).filter(([, count]) => count).map(([noun, count]) => counted(count, noun));
  // What went wrong stays until it is dismissed.
  const earlier = state.uploadNotes.filter((note) => note.isError);
  update({ upload: null, uploadNotes: [...(counts.length ? [{ text: `Added ${counts.join(" and ")}.` }] : []), ...notes, ...earlier] });
}

watch(
  (now) => [now.uploadNotes],
  (notes) => {
    byId("uploaded").hidden = !notes.length;
    byId("uploaded").classList.toggle("error", notes.some((note) => note.isError));
    byId("uploaded").firstElementChild.textContent = notes.map((note) => note.text).join("\n");
  },
);
byId("uploaded").lastElementChild.onclick = () => update({ uploadNotes: [] });

let queue = Promise.resolve();

function takeVideos(files) {
  if (!files.length) return;
  update({ view: "library", folder: "", stateFilter: "", notice: null });
  queue = queue.then(() => addVideos(files));
}

function take(event, files) {
  if (!files.length) return;
  event.preventDefault();
  // A GIF may be either, and the view decides.
  const [{ type }] = files;
  const isPicture = files.length === 1 && type.startsWith("image/") && !(type === "image/gif" && state.view === "library");
  if (isPicture) searchByPicture(files[0]);
  else takeVideos([...files]);
}

for (const id of ["add-videos", "first-videos"]) byId(id).onclick = () => byId("video-files").click();
byId("video-files").onchange = ({ target }) => {
  takeVideos([...target.files]);
  target.value = "";
};
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", (event) => take(event, event.dataTransfer.files));
// Text that is copied from an office program comes with a picture of itself.
document.addEventListener("paste", (event) => event.clipboardData.getData("text") || take(event, event.clipboardData.files));
addEventListener("beforeunload", (event) => state.upload && event.preventDefault());
