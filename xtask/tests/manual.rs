//! Every link of the manual leads somewhere, and every path that it names exists. `lint` runs this.

use std::path::{Path, PathBuf};

use lull::host::{files, workspace};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const FOLDERS: [&str; 7] =
    ["crates/", "docs/", "guest-linux/", "hyp/", "tee-vms/", "tests/", "xtask/"];

fn pages() -> Vec<PathBuf> {
    let manual = files::walk(&workspace::root().join("docs")).unwrap();
    let mut pages = files::list(workspace::root());
    pages.extend(manual.into_iter().map(walkdir::DirEntry::into_path));
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
}

/// What GitHub makes of each heading.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), None::<String>);
    for event in Parser::new(&files::read_text(page).unwrap()) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::Text(text) | Event::Code(text), Some(heading)) => *heading += &text,
            (Event::End(TagEnd::Heading(_)), _) => anchors.extend(heading.take()),
            _ => {}
        }
    }
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
    anchors
        .iter()
        .map(|text| text.to_lowercase().replace(is_dropped, "").replace(' ', "-"))
        .collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.into() } else { page.with_file_name(file) };
    let has_anchor = || anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor);
    link.starts_with("https://") || (target.exists() && has_anchor())
}

fn is_missing_path(code: &str) -> bool {
    let is_pattern = code.contains(['*', ' ', '{']) || code.contains("NAME");
    let is_ours = FOLDERS.iter().any(|folder| code.starts_with(folder));
    is_ours && !is_pattern && !workspace::root().join(code).exists()
}

#[test]
fn links_and_paths_lead_somewhere() {
    let (mut broken, mut links) = (Vec::new(), 0);
    for page in pages() {
        for event in Parser::new_ext(&files::read_text(&page).unwrap(), Options::ENABLE_TABLES) {
            let lost = match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    links += 1;
                    Some(dest_url).filter(|link| !leads_somewhere(&page, link))
                }
                Event::Code(code) => Some(code).filter(|code| is_missing_path(code)),
                _ => None,
            };
            broken.extend(lost.map(|lost| format!("{}: {lost}", page.display())));
        }
    }
    assert!(links > 100 && broken.is_empty(), "{broken:#?}");
}
