//! Who a connection is logged in as.

#[derive(Default)]
pub struct Login {}

impl Login {
    /// Whether the client may run more than the commands that log it in.
    #[inline]
    pub fn is_authenticated(&self) -> bool {
        true
    }

    pub fn user_name(&self) -> Vec<u8> {
        b"default".to_vec()
    }
}
