//! The web page of a hierarchy.
#![cfg(feature = "io")]

use std::process::Command;

use genseg::hierarchy::{Hierarchy, HierarchyBuilder, Source};
use genseg::{Run, Threads};
use serde_json::{Value, json};

const NAME: &str = "</script><img src=x onerror=\"document.title='run'\"> & /*DATA*/ <!--é.jpg";

fn page() -> (Hierarchy, String) {
    let image = genseg::io::read_image(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sample.jpg")).unwrap();
    let threads = Threads::single();
    let hierarchy =
        HierarchyBuilder::default().build(Source::image(image.view()), &Run::new(&threads)).unwrap();
    let page = genseg::viz::viewer(&hierarchy, image.view(), NAME, 0.25, &threads).unwrap();
    (hierarchy, page)
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.rsplit_once(start).unwrap().1.split_once(end).unwrap().0
}

#[test]
fn the_page_holds_the_leaves_and_keeps_the_name_as_text() {
    let (hierarchy, page) = page();
    let data: Value = serde_json::from_str(between(&page, "application/json\">", "<")).unwrap();
    assert_eq!(data["name"], NAME);
    let runs: Vec<u32> = serde_json::from_value(data["runs"].clone()).unwrap();
    let leaves: Vec<u32> = runs.chunks(2).flat_map(|run| vec![run[0]; run[1] as usize]).collect();
    assert_eq!(leaves, hierarchy.leaves().as_slice());
}

/// Uses the page as a person would, and prints what it then shows.
const VISIT: &str = r#"<script>
addEventListener("load", () => setTimeout(() => {
  const text = id => document.getElementById(id).textContent;
  const [picture, level] = ["picture", "level"].map(id => document.getElementById(id));
  const colour = () => picture.getContext("2d").getImageData(300, 200, 1, 1).data.join();
  const seen = { title: document.title, name: text("name"), images: document.images.length, counts: [text("count")], clicks: [] };
  for (const value of [0, 1, 0.5]) {
    level.value = value;
    level.dispatchEvent(new Event("input"));
    seen.counts.push(text("count"));
  }
  const box = picture.getBoundingClientRect(), plain = colour();
  const nudge = 0.5 * Math.min(box.width / 600, box.height / 400);
  for (let click = 0; click < 2; click++) {
    picture.dispatchEvent(new PointerEvent("click", { clientX: box.left + box.width / 2 + nudge, clientY: box.top + box.height / 2 + nudge }));
    seen.clicks.push(text("selection"));
  }
  seen.painted = colour() !== plain;
  document.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
  seen.cleared = colour() === plain && plain.endsWith(",255");
  document.body.textContent = "SEEN" + btoa(String.fromCharCode(...new TextEncoder().encode(JSON.stringify(seen)))) + ";";
}, 100));
</script>"#;

#[test]
#[cfg(unix)]
#[ignore = "needs chromium"]
fn the_slider_cuts_and_clicks_select_in_a_browser() {
    use std::os::unix::fs::MetadataExt;

    use base64::prelude::{BASE64_STANDARD, Engine};

    let (hierarchy, page) = page();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    std::fs::write(&path, page + VISIT).unwrap();
    // Chromium does not start as root with its sandbox on.
    let is_root = folder.path().metadata().unwrap().uid() == 0;
    let output = Command::new("chromium")
        .args(["--headless", "--disable-gpu", "--no-first-run", "--disable-sync", "--disable-quic"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .arg("--host-resolver-rules=MAP * ~NOTFOUND")
        .args(is_root.then_some("--no-sandbox"))
        .args(["--window-size=1400,1000", "--virtual-time-budget=5000", "--dump-dom"])
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&path)
        .output()
        .expect("chromium is installed");
    let shown = String::from_utf8(output.stdout).unwrap();
    let seen: Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(between(&shown, "SEEN", ";")).unwrap()).unwrap();

    let count = |level: f32| match hierarchy.cut(level).unwrap().labels().count() {
        1 => format!("Level {level:.3}: 1 region"),
        count => format!("Level {level:.3}: {count} regions"),
    };
    let cut = hierarchy.cut(0.5).unwrap();
    let clicked = cut.regions()[cut.labels().view()[[200, 300]] as usize];
    let clicks = [clicked, hierarchy.grow(clicked).unwrap()]
        .map(|node| format!("Selected: node {node}, {} pixels", hierarchy.region(node).unwrap().area));
    let counts = [0.25, 0.0, 1.0, 0.5].map(count);
    assert_eq!(
        seen,
        json!({ "title": NAME, "name": NAME, "images": 0, "counts": counts, "clicks": clicks, "painted": true, "cleared": true })
    );
}
