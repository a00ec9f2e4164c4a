//! `server-cpulist`, in taskset's notation: `0,2,8-15` or, with a stride, `0-7:2`.

use super::Config;

/// One more than the highest CPU that an affinity mask holds.
const CPUS: usize = 1024;

impl Config {
    /// The CPUs for the shards, each once, in the order given. Empty if the choice is left open.
    pub fn server_cpus(&self) -> Result<Vec<usize>, String> {
        let list = String::from_utf8_lossy(&self.server_cpulist);
        let mut cpus = Vec::new();
        let mut is_listed = [false; CPUS];
        for item in list.split_terminator(',') {
            let range = range(item.trim()).ok_or_else(|| {
                format!("expected CPUs below {CPUS} in a list such as 0,2,8-15 or 0-7:2")
            })?;
            cpus.extend(range.filter(|&cpu| !std::mem::replace(&mut is_listed[cpu], true)));
        }
        Ok(cpus)
    }
}

fn range(item: &str) -> Option<impl Iterator<Item = usize> + use<>> {
    let (bounds, stride) = item.split_once(':').unwrap_or((item, "1"));
    let (first, last) = bounds.split_once('-').unwrap_or((bounds, bounds));
    let [first, last, stride] = [first, last, stride].map(|number| number.parse::<usize>().ok());
    let (first, last, stride) = (first?, last?, stride?);
    (first <= last && last < CPUS && stride > 0).then(|| (first..=last).step_by(stride))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpus(list: &str) -> Result<Vec<usize>, String> {
        Config { server_cpulist: list.into(), ..Config::default() }.server_cpus()
    }

    #[test]
    fn lists_hold_numbers_ranges_and_strides() {
        assert_eq!(cpus(""), Ok(vec![]));
        assert_eq!(cpus("9,0-7:2, 2-3"), Ok(vec![9, 0, 2, 4, 6, 3]));
        for list in ["x", "3-1", "0-1024", "0-7:0", "-1", "1,,2", "1 2"] {
            assert!(cpus(list).is_err(), "{list}");
        }
    }
}
