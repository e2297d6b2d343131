// Files that are chosen, dropped or pasted: a picture is searched by, and videos join the library.

import { NO_ANSWER, failure } from "./api.js";
import { byId, counted } from "./dom.js";
import { searchByPicture } from "./search.js";
import { state, update } from "./store.js";
import { reloadLibrary } from "./sync.js";

// Not `fetch`, which doesn't tell how much it has sent.
const send = (file) =>
  new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", `api/videos?${new URLSearchParams({ name: file.name })}`);
    request.upload.onprogress = ({ loaded, total }) => update({ upload: { task: `Adding ${file.name}`, share_done: loaded / total } });
    request.onload = () => (request.status === 201 ? resolve(request.response) : reject(failure(request.status, request.response)));
    request.onerror = () => reject(new Error(state.offline ? NO_ANSWER : "It could not be sent. A folder can't be: choose its files."));
    request.send(file);
  });

async function addVideos(files) {
  const lines = [];
  let [added, isError] = [0, false];
  for (const file of files) {
    update({ upload: { task: `Adding ${file.name}` } });
    try {
      const { name, is_new: isNew } = await send(file);
      if (isNew) added += 1;
      else lines.push(`${file.name} is in the library already, as ${name}.`);
    } catch (error) {
      isError = true;
      lines.push(error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}`);
    }
  }
  await reloadLibrary();
  update({ upload: null, notice: { text: [added && `Added ${counted(added, "video")}.`, ...lines].filter(Boolean).join("\n"), isError } });
}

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
