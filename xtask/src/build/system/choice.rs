//! Finds the manifest and the board that a user means.

use std::path::{Path, PathBuf};

use lull_manifest::Manifest;
use miette::{Result, bail};

use crate::build::boards::Model;
use crate::host::{files, workspace};

/// The folder of Lull's own systems.
pub fn shipped() -> PathBuf {
    workspace::root().join("hyp/systems")
}

/// Reads and checks a manifest, given its path or the name of a system in `hyp/systems`.
pub fn load(system: &Path) -> Result<Manifest> {
    Ok(Manifest::load(&locate(system)?)?)
}

pub(super) fn locate(system: &Path) -> Result<PathBuf> {
    let shipped = shipped();
    let is_name = system.file_name() == Some(system.as_os_str()) && system.extension().is_none();
    let named = shipped.join(system).with_extension("toml");
    if is_name && named.is_file() {
        Ok(named)
    } else if system.is_dir() && system.join("lull.toml").exists() {
        Ok(system.join("lull.toml"))
    } else if is_name && !system.exists() {
        let names: Vec<String> = files::list(&shipped)
            .iter()
            .map(|file| files::name(&file.with_extension("")))
            .collect();
        bail!(
            help = format!("give a manifest's path, or one of: {}", names.join(", ")),
            "there is no system or file called {system:?}"
        );
    } else {
        Ok(system.to_owned())
    }
}

/// Settles `--system` and `--board`. If only one is given, it decides the other. A shipped system
/// may have a form for the board, as `debian` has in `debian-rpi4`.
pub fn choose(system: Option<&Path>, model: Option<Model>) -> Result<(Manifest, Model)> {
    let described = model.unwrap_or_default().description();
    let file = locate(system.unwrap_or(described.usual_system.as_ref()))?;
    let name = files::name(&file.with_extension(""));
    let for_board = shipped().join(format!("{name}-{}.toml", described.usual_system));
    let has_form = file.parent() == for_board.parent() && for_board.is_file();
    Ok(with_model(Manifest::load(if has_form { &for_board } else { &file })?, model))
}

/// Settles `--board` for a manifest that is at hand.
pub fn with_model(manifest: Manifest, model: Option<Model>) -> (Manifest, Model) {
    let model = model.or(manifest.machine.board.map(Model::of)).unwrap_or_default();
    (manifest, model)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debian_has_a_form_for_each_kind_of_board() {
        let file = |model| files::name(&choose(Some("debian".as_ref()), model).unwrap().0.path);
        assert_eq!(
            [None, Some(Model::Rpi4), Some(Model::Rock5b)].map(file),
            ["debian.toml", "debian-rpi4.toml", "debian-generic.toml"]
        );
    }

    #[test]
    fn every_board_has_a_model_and_a_system_that_suits_it() {
        for board in lull_boards::BOARDS {
            let model = Model::of(board);
            assert_eq!(model.board().name, board.name);
            let (manifest, _) = choose(None, Some(model)).unwrap();
            let meant = choose(Some(&manifest.path), None).unwrap().1;
            assert!([model, Model::Generic].contains(&meant), "{}", board.name);
        }
    }
}
