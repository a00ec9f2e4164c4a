//! The server's settings. One table (`table.rs`) defines [`Config`] and drives the configuration
//! file, the command line, CONFIG GET and CONFIG SET.

mod cpu_list;
mod events;
mod file;
mod live;
mod load;
mod rewrite;
mod secrets;
mod setting;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod values;

pub use events::EventClasses;
pub use file::{lines, read_text, replace_file};
pub use live::SetError;
pub use load::{Line, LoadError};
pub use rewrite::Rewrite;
pub use secrets::{SECRET_SETTINGS, holds_secrets};
pub use table::Config;
pub use values::{
    BufferLimit, LogLevel, OutputBufferLimits, Permission, SavePoints, Supervisor, Words,
};
