//! Configuration files and the command line.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::Config;
use super::file::{self, read_text};
use super::setting::{self, SETTINGS, Setting};
use crate::text::words;

/// A directive's words.
pub type Line = Vec<Vec<u8>>;

const MAX_INCLUDE_DEPTH: usize = 32;
const COMMAND_LINE: &str = "command line";

/// Directives that are not settings, with the feature that each needs.
const UNSUPPORTED: [(&str, &str); 2] = [("loadmodule", "modules"), ("sentinel", "Sentinel mode")];

/// Names the place and the directive but never the value, which may be a password.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct LoadError {
    place: String,
    reason: String,
}

fn error(place: &str, reason: impl ToString) -> LoadError {
    LoadError { place: place.into(), reason: reason.to_string() }
}

impl Config {
    /// Reads `[file] [--directive value ...] [-]`. The options override `stdin`, which is read if
    /// `-` is first or last and overrides the file.
    pub fn load(
        arguments: impl IntoIterator<Item = OsString>,
        stdin: impl Read,
    ) -> Result<Self, LoadError> {
        let arguments: Vec<_> = arguments.into_iter().map(OsString::into_vec).collect();
        let (reads_stdin, mut arguments) = match arguments.as_slice() {
            [dash, rest @ ..] | [rest @ .., dash] if dash == b"-" => (true, rest),
            all => (false, all),
        };
        let mut loader = Loader::default();
        if let Some(file) = arguments.first().filter(|first| !first.starts_with(b"-")) {
            let path = Path::new(OsStr::from_bytes(file));
            loader.read_file(path, COMMAND_LINE)?;
            loader.config.config_file = std::path::absolute(path).ok();
            arguments = &arguments[1..];
        }
        if reads_stdin {
            let text = read_text(stdin).map_err(|cause| error("standard input", cause))?;
            loader.read_lines(&text, "standard input")?;
        }
        for option in options(arguments)? {
            loader.apply(&option, COMMAND_LINE)?;
        }
        loader.finish()
    }

    /// A file that loads as these settings.
    pub fn to_file_text(&self) -> String {
        let line = |row: &Setting| format!("{} {}\n", row.name, words::quote(&(row.write)(self)));
        let is_implied = |row: &&Setting| row.name == "appendonly" && !self.is_appendonly_given;
        let users = self.users.iter().map(|user| file::spell("user", user) + "\n");
        let renames = self.renames.iter().map(|names| file::spell("rename-command", names) + "\n");
        SETTINGS
            .iter()
            .filter(|row| !is_implied(row))
            .map(line)
            .chain(users)
            .chain(renames)
            .collect()
    }
}

/// Groups the arguments into the words of one directive each.
fn options(arguments: &[Vec<u8>]) -> Result<Vec<Line>, LoadError> {
    let mut options: Vec<Line> = Vec::new();
    // `--save` alone turns saving off. After any other name, even `--x` is a value.
    let lacks_value = |option: &[Vec<u8>]| matches!(option, [name] if !is_save(name));
    for argument in arguments {
        match (argument.strip_prefix(b"--"), options.last_mut()) {
            (Some(_), Some(option)) if lacks_value(option) => option.push(argument.clone()),
            (Some(text), _) => options.push(option_words(text)?),
            (None, Some(option)) => option.push(argument.clone()),
            (None, None) => {
                let reason = "expected an option such as --port 6379; see --help";
                return Err(error(
                    COMMAND_LINE,
                    format!("'{}': {reason}", argument.escape_ascii()),
                ));
            }
        }
    }
    for option in options.iter_mut().filter(|option| option.len() == 1 && is_save(&option[0])) {
        option.push(Vec::new());
    }
    Ok(options)
}

fn is_save(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"save")
}

/// One argument may hold the value too, as `port 6379` or `port=6379`.
fn option_words(text: &[u8]) -> Result<Line, LoadError> {
    match text.iter().position(|byte| b"= ".contains(byte)).map(|at| text.split_at(at)) {
        None => Ok(vec![text.into()]),
        Some((name, [b'=', value @ ..])) => Ok(vec![name.into(), value.into()]),
        Some(_) => words::split(text).ok_or_else(|| error(COMMAND_LINE, "unbalanced quotes")),
    }
}

#[derive(Default)]
pub(super) struct Loader {
    pub config: Config,
    /// Where each setting was last given.
    pub places: HashMap<&'static str, String>,
    /// The files being read, outermost first.
    open_files: Vec<PathBuf>,
}

impl Loader {
    fn read_file(&mut self, path: &Path, named_at: &str) -> Result<(), LoadError> {
        let fail = |cause: &dyn ToString| {
            error(named_at, format!("cannot read {}: {}", path.display(), cause.to_string()))
        };
        // A pipe, such as the shell's `<(...)`, has no canonical path.
        let identity = path.canonicalize().unwrap_or_else(|_| path.into());
        if self.open_files.contains(&identity) {
            return Err(fail(&"it includes itself"));
        }
        if self.open_files.len() == MAX_INCLUDE_DEPTH {
            return Err(fail(&format!("includes nest more than {MAX_INCLUDE_DEPTH} deep")));
        }
        let text = fs::File::open(path).and_then(read_text).map_err(|cause| fail(&cause))?;
        self.open_files.push(identity);
        self.read_lines(&text, &path.display().to_string())?;
        self.open_files.pop();
        Ok(())
    }

    fn read_lines(&mut self, text: &[u8], source: &str) -> Result<(), LoadError> {
        for (number, line) in file::lines(text) {
            let place = format!("{source}:{number}");
            let line = line.map_err(|reason| error(&place, reason))?;
            let words = words::split(line).ok_or_else(|| error(&place, "unbalanced quotes"))?;
            self.apply(&words, &place)?;
        }
        Ok(())
    }

    pub fn apply(&mut self, words: &[Vec<u8>], place: &str) -> Result<(), LoadError> {
        let [name, values @ ..] = words else { return Ok(()) };
        let fail = |reason: &str| error(place, format!("{}: {reason}", name.escape_ascii()));
        let is = |directive: &str| name.eq_ignore_ascii_case(directive.as_bytes());
        if is("include") {
            let [pattern] = values else { return Err(fail(wrong_count(values))) };
            let paths = self.included_paths(pattern).map_err(|cause| fail(&cause.to_string()))?;
            return paths.iter().try_for_each(|path| self.read_file(path, place));
        }
        if let Some((_, feature)) = UNSUPPORTED.iter().find(|(directive, _)| is(directive)) {
            return Err(fail(&format!("Skerry does not support {feature}")));
        }
        if is("rename-command") {
            let names = values.to_vec().try_into().map_err(|_| fail(wrong_count(values)))?;
            self.config.renames.push(names);
            return Ok(());
        }
        if is("user") {
            if values.is_empty() {
                return Err(fail(wrong_count(values)));
            }
            self.config.users.push(values.into());
            return Ok(());
        }
        let (_, setting) = setting::find(name).ok_or_else(|| fail("unknown directive"))?;
        if values.is_empty() || (values.len() > 1 && !setting.is_list) || has_comment(values) {
            return Err(fail(wrong_count(values)));
        }
        let mut value = values.join(&b' ');
        let repeated = self.places.insert(&setting.name, place.into()).is_some();
        if setting.traits.cumulative && repeated && !value.is_empty() {
            value = [(setting.write)(&self.config), value].join(&b' ');
        }
        (setting.read)(&mut self.config, &value).map_err(|reason| fail(&reason))
    }

    /// Relative paths start from `dir` as set so far. A glob may match nothing.
    fn included_paths(&self, pattern: &[u8]) -> anyhow::Result<Vec<PathBuf>> {
        if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
            return Ok(vec![self.config.dir.join(OsStr::from_bytes(pattern))]);
        }
        let base = glob::Pattern::escape(&self.config.dir.to_string_lossy());
        let pattern = Path::new(&base).join(str::from_utf8(pattern)?);
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        Ok(glob::glob_with(&pattern.to_string_lossy(), options)?.collect::<Result<_, _>>()?)
    }

    /// Fills in the defaults that follow from other settings.
    pub fn imply_defaults(&mut self) {
        let config = &mut self.config;
        config.is_appendonly_given = self.places.contains_key("appendonly");
        config.appendonly &= config.is_appendonly_given || !config.save.0.is_empty();
        let cpus = config.server_cpus().unwrap_or_default();
        if !cpus.is_empty() && !self.places.contains_key("shards") {
            config.shards = cpus.len();
        }
        if config.replicaof.to_string().eq_ignore_ascii_case("no one") {
            config.replicaof.0.clear();
        }
    }

    /// Judges only final values, so that an option can override a line we cannot honour.
    fn finish(mut self) -> Result<Config, LoadError> {
        self.imply_defaults();
        let fail =
            |name: &str, reason: String| error(&self.places[name], format!("{name}: {reason}"));
        for setting in SETTINGS.iter() {
            setting.check_supported(&self.config).map_err(|reason| fail(&setting.name, reason))?;
        }
        self.config.server_cpus().map_err(|reason| fail("server-cpulist", reason))?;
        let dir = &self.config.dir;
        if self.places.contains_key("dir") && !dir.is_dir() {
            return Err(fail("dir", format!("{} is not a directory; create it", dir.display())));
        }
        Ok(self.config)
    }
}

fn has_comment(values: &[Vec<u8>]) -> bool {
    values.iter().skip(1).any(|value| value.starts_with(b"#"))
}

fn wrong_count(values: &[Vec<u8>]) -> &'static str {
    if has_comment(values) {
        "a comment must be on a line of its own"
    } else {
        "wrong number of arguments"
    }
}
