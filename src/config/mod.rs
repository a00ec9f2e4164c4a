//! The server's settings. One table (`table.rs`) defines [`Config`] and drives the configuration
//! file, the command line, CONFIG GET and CONFIG SET.

mod events;
mod live;
mod load;
mod setting;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod values;

pub use events::EventClasses;
pub use live::SetError;
pub use load::LoadError;
pub use table::Config;
pub use values::{
    BufferLimit, LogLevel, OutputBufferLimits, Permission, SavePoints, Supervisor, Words,
};
