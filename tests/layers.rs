//! Imports point down the table of modules in `docs/architecture.md`.

use std::fs;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The modules of that table, the highest first.
fn layers() -> Vec<&'static str> {
    let (_, layout) = include_str!("../docs/architecture.md").split_once("\n## Layout").unwrap();
    let cells = layout.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

/// The first name of each path that starts at the crate's root, `crate::{a, b::c}` included.
fn imports(source: &str) -> impl Iterator<Item = &str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim().split(|it: char| !it.is_alphanumeric() && it != '_').next())
}

#[test]
fn imports_point_down_the_layers() {
    let (layers, mut faults) = (layers(), Vec::new());
    let rank = |module: &str| layers.iter().position(|&layer| layer == module);
    for entry in fs::read_dir(format!("{ROOT}/src")).unwrap() {
        let folder = entry.unwrap().path();
        let module = folder.file_name().unwrap().to_str().unwrap();
        if !folder.is_dir() {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("the table lacks `{module}`"));
        let pattern = glob::Pattern::escape(folder.to_str().unwrap()) + "/**/*.rs";
        for file in glob::glob(&pattern).unwrap().map(Result::unwrap) {
            let source = fs::read_to_string(&file).unwrap();
            let above = imports(&source).filter(|name| rank(name).is_some_and(|it| it < own));
            faults.extend(above.map(|name| format!("{} imports `{name}`", file.display())));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_form_of_import_is_seen() {
    let source = "use crate::a::B;\nuse crate::{c, d::E};\nlet _ = crate::f::g();";
    assert_eq!(imports(source).collect::<Vec<_>>(), ["a", "c", "d", "f"]);
}
