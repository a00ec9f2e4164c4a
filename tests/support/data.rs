//! All of a server's data, for comparing two servers, and its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Client, Reply, quote, wait_until};

impl Client {
    /// Each key, named with its database, and all that it holds. It leaves database 0 selected.
    pub fn data(&mut self) -> BTreeMap<String, String> {
        let mut data = BTreeMap::new();
        for db in (0..16).rev() {
            self.run([format!("SELECT {db}")]);
            for key in self.call("KEYS *").items().iter().map(|key| quote(key.bytes())) {
                let deadline = self.call(&format!("PEXPIRETIME {key}"));
                data.insert(format!("{db} {key}"), format!("{} {deadline}", self.value(&key)));
            }
        }
        data
    }

    fn value(&mut self, key: &str) -> String {
        let kind = self.call(&format!("TYPE {key}")).text().to_owned();
        let mut sorted = |read: &str| {
            let reply = self.call(&format!("{read} {key}"));
            let mut items: Vec<_> = reply.items().iter().map(|item| quote(item.bytes())).collect();
            items.sort();
            items
        };
        let reads = match kind.as_str() {
            "string" => vec![format!("GET {key}")],
            "list" => vec![format!("LRANGE {key} 0 -1")],
            "zset" => vec![format!("ZRANGE {key} 0 -1 WITHSCORES")],
            "stream" => vec![format!("XRANGE {key} - +")],
            "set" => return format!("set {:?}", sorted("SMEMBERS")),
            "hash" => {
                let field = |name| {
                    ["ECHO {name}", "HGET {key} {name}", "HPEXPIRETIME {key} FIELDS 1 {name}"]
                        .map(|read| read.replace("{key}", key).replace("{name}", name))
                };
                sorted("HKEYS").iter().map(String::as_str).flat_map(field).collect()
            }
            other => panic!("nothing is written to read a {other}"),
        };
        let value = format!("{kind} {}", Reply::Array(self.pipeline(reads)));
        // Only one of a sorted set's encodings keeps the sign of a zero.
        if kind == "zset" { value.replace(r#""-0""#, r#""0""#) } else { value }
    }

    pub fn wait_for_rewrite(&mut self) {
        let fields = ["aof_rewrite_scheduled", "aof_rewrite_in_progress"];
        wait_until("the rewrite ends", || fields.iter().all(|field| self.info_number(field) == 0));
        assert_eq!(self.info("aof_last_bgrewrite_status").unwrap(), "ok");
    }
}

/// Every file under a directory, by its path from there.
pub fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), PathBuf::from(entry.file_name()));
        if path.is_dir() {
            found.extend(files(&path).into_iter().map(|(inner, bytes)| (name.join(inner), bytes)));
        } else {
            match fs::read(path) {
                // A running server has renamed or removed it.
                Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
                bytes => _ = found.insert(name, bytes.unwrap()),
            }
        }
    }
    found
}

/// A new directory that holds these files.
pub fn dir_with(
    files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    dir
}
