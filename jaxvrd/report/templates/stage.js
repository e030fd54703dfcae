// A file's picture or video, with one relation's boxes over it.
const MISSING_MEDIA = "is missing or cannot be shown. This page needs the folder that it was written in.";
const CANNOT_SEEK =
  "This server cannot seek in videos. Open the page from a disk, or from a server that answers range requests.";
const INTO_FRAME = 0.0005; // seconds; a rounded time must not fall into the frame before

class Stage {
  #file;
  #media;
  #overlay = make("svg", { class: "focus" });
  #notice = make("span", { class: "notice" });
  #relation = null;
  #stopsAtEnd = false;
  #animation = 0;

  constructor(file, hasControls) {
    this.#file = file;
    const source = (address) => folder.media[address] ?? address;
    const media = file.video ? make("video", { playsinline: "", preload: "metadata" }) : make("img", { alt: "" });
    this.#media = media;
    this.element = make("span", { class: "stage" }, media, this.#overlay, this.#notice);
    media.onerror = () => this.#showMissing();
    if (file.video) {
      media.muted = true;
      media.controls = hasControls;
      media.onloadedmetadata = () => this.#goToStart();
      media.onseeked = () => {
        // Someone who seeks out of the relation wants to watch another part.
        if (!this.#holdsNow()) this.#stopsAtEnd = false;
        this.#drawBoxes();
      };
      media.onplay = () => this.#followPlayback();
      if (file.picture) media.poster = source(file.picture);
    } else {
      media.onload = () => this.#drawBoxes();
    }
    const address = file.video ?? file.picture;
    if (address) media.src = source(address);
    else this.#showMissing();
  }

  // Shows a relation, or none. A video goes to its first frame, and with `play` runs to its last.
  show(relation, play = false) {
    this.#relation = relation;
    this.#stopsAtEnd = play;
    if (this.#file.video && this.#media.readyState >= HTMLMediaElement.HAVE_METADATA) this.#goToStart();
    else this.#drawBoxes();
  }

  // A browser has a limited number of players, and a removed video keeps its player until it loses its source.
  release() {
    this.#media.onerror = null;
    this.#media.removeAttribute("src");
    if (this.#file.video) this.#media.load();
    this.element.remove();
  }

  #showMissing() {
    this.element.classList.add("missing");
    this.#notice.textContent = `The ${this.#file.video ? "video" : "picture"} ${MISSING_MEDIA}`;
  }

  #goToStart() {
    this.#media.pause();
    const isThere = this.#seek(this.#relation?.first ?? 0);
    this.#notice.textContent = isThere ? "" : CANNOT_SEEK;
    // Choosing another relation interrupts play(), which is no error.
    if (isThere && this.#stopsAtEnd) this.#media.play().catch(() => {});
    this.#drawBoxes();
  }

  // Returns whether the video can show that frame.
  #seek(frame) {
    const { seekable, currentTime } = this.#media;
    const second = secondOf(this.#file, frame) + INTO_FRAME;
    const canSeek = seekable.length > 0 && seekable.end(seekable.length - 1) >= second;
    if (canSeek) this.#media.currentTime = second;
    return canSeek || frameAt(this.#file, currentTime) === frame;
  }

  #frame() {
    return this.#file.video ? frameAt(this.#file, this.#media.currentTime) : 0;
  }

  #holdsNow() {
    const frame = this.#frame();
    return Boolean(this.#relation) && this.#relation.first <= frame && frame < this.#relation.end;
  }

  #followPlayback() {
    cancelAnimationFrame(this.#animation);
    if (this.#stopsAtEnd && !this.#media.seeking && this.#frame() >= this.#relation.end - 1) {
      this.#stopsAtEnd = false;
      this.#media.pause();
      this.#seek(this.#relation.end - 1);
    }
    this.#drawBoxes();
    if (!this.#media.paused) this.#animation = requestAnimationFrame(() => this.#followPlayback());
  }

  // Dims all but the relation's two boxes, in the frames where it holds.
  #drawBoxes() {
    const file = this.#file;
    const media = this.#media;
    const relation = this.#relation;
    const frame = this.#frame();
    const natural = [media.naturalWidth || media.videoWidth, media.naturalHeight || media.videoHeight];
    if (!natural[0] || !this.#holdsNow()) {
      this.#overlay.replaceChildren();
      return;
    }
    const [width, height] = file.size[0] ? file.size : natural;
    const objects = [relation.subject, relation.object];
    const boxes = objects
      .map((object) => boxAt(file, object.row, frame))
      .map(([x, y, right, bottom]) => [x, y, right + 1, bottom + 1]);
    const outline = ([x, y, right, bottom]) => `M${x},${y}H${right}V${bottom}H${x}Z`;
    // The shade is filled even-odd, so the part that both boxes share must be cut out once more.
    const shared = boxes[0].map((side, index) => (index < 2 ? Math.max : Math.min)(side, boxes[1][index]));
    const holes = shared[0] < shared[2] && shared[1] < shared[3] ? [...boxes, shared] : boxes;
    const rectangles = boxes.map(([x, y, right, bottom], role) =>
      make("rect", { x, y, width: right - x, height: bottom - y, stroke: objects[role].colour }));
    if (objects[0].colour === objects[1].colour) rectangles[1].setAttribute("stroke-dasharray", "6 4");
    this.#overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.#overlay.replaceChildren(
      make("path", { class: "shade", d: [[0, 0, width, height], ...holes].map(outline).join("") }),
      ...boxes.map((box) => make("path", { class: "halo", d: outline(box) })),
      ...rectangles,
    );
  }
}
