//! Making one server follow another, and waiting for it.

use super::{Server, wait_until};

impl Server {
    /// One command on a connection of its own, and its reply as displayed, less the colon of an
    /// integer.
    #[track_caller]
    pub fn ask(&self, line: &str) -> String {
        self.connect().call(line).to_string().trim_start_matches(':').to_owned()
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.connect().info(name).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_field(&self, name: &str, value: &str) {
        let mut client = self.connect();
        wait_until(&format!("{name} is {value}"), || client.info(name).as_deref() == Some(value));
    }

    #[track_caller]
    pub fn point_at(&self, port: u16) {
        self.connect().run([format!("REPLICAOF 127.0.0.1 {port}")]);
    }

    #[track_caller]
    pub fn follow(&self, primary: &Self) {
        self.point_at(primary.port());
        self.catch_up_with(primary);
    }

    /// Waits until this server has applied all that `primary` has sent so far.
    #[track_caller]
    pub fn catch_up_with(&self, primary: &Self) {
        let position = |report: &str| {
            let is_part = |line: &&str| {
                line.starts_with("master_replid:") || line.starts_with("master_repl_offset:")
            };
            report.lines().filter(is_part).collect::<String>()
        };
        wait_until("the replica catches up", || {
            // Sentinel closes every client of a server whose role it changes.
            let [Ok(theirs), Ok(own)] =
                [primary, self].map(|server| server.connect().try_call(&["INFO", "replication"]))
            else {
                return false;
            };
            own.text().contains("master_link_status:up")
                && position(own.text()) == position(theirs.text())
        });
    }
}
