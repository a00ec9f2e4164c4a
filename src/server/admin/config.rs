//! CONFIG REWRITE.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use crate::command::{Call, Outcome};
use crate::config::{self, Config, Rewrite};
use crate::resp::Error;
use crate::server::Server;

pub fn rewrite(server: &Server, call: &mut Call) -> Outcome {
    // An earlier command of the same transaction may have changed them.
    let config = server.engine.config();
    let no_file = Error::fixed("ERR The server is running without a config file");
    let path = config.config_file.as_ref().ok_or(no_file)?;
    if let Err(cause) = rewrite_file(server, &config, path) {
        log::warn!("CONFIG REWRITE failed: {cause:#}");
        return Err(Error::new(format!("ERR Rewriting config file: {cause:#}")));
    }
    log::info!("CONFIG REWRITE wrote {}", path.display());
    call.reply.ok();
    Ok(())
}

fn rewrite_file(server: &Server, config: &Config, path: &Path) -> anyhow::Result<()> {
    let old = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        file => config::read_text(file?)?,
    };
    let file = Rewrite::new(config, &old)?;
    let users = server.engine.access.users().lines_for(&file, config)?;
    let text = file.finish(users);
    let mode_mask = if config::holds_secrets(&text) { 0o770 } else { 0o777 };
    Ok(config::replace_file(path, &text, mode_mask)?)
}
