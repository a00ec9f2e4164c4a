use crate::check::Check;
use crate::spec::{Spec, spec};

pub const SETTINGS: &str = "CONFIG SET 'hll-sparse-max-bytes <3000|3000|16000|200|0>";

/// Final data is compared byte for byte, but a sketch may have turned dense by then.
const BYTES: &[(&str, Check)] = &[("GET $1", Check::Exact)];

pub const SPECS: &[Spec] = &[
    spec("PFADD <'hll:0|'hll:1|'hll:2|key> {<element|value>}0..4").after(BYTES).often(),
    spec("PFADD <'hll:0|'hll:1> {element}100..600").after(BYTES),
    spec("PFCOUNT <'hll:0|'hll:1|'hll:2|key>").often(),
    spec("PFCOUNT {<'hll:0|'hll:1|'hll:2>} [[key]]"),
    spec("PFMERGE {<'hll:0|'hll:1|'hll:2>} [[key]]").after(BYTES),
    spec("PFDEBUG <ENCODING|DECODE|DECODE|TODENSE> <'hll:1|'hll:2|key>"),
    spec("PFDEBUG GETREG 'hll:2").seldom(),
    spec("DEL <'hll:0|'hll:1|'hll:2>"),
    spec("<PFCOUNT|PFMERGE> 'damaged ['hll:0]").before(&[
        ("DEL 'damaged", Check::Exact),
        ("PFADD 'damaged {element}", Check::Exact),
        ("SETRANGE 'damaged <0|4|8|15|16|17|18|20|22|30> <'a|1|'abc>", Check::Exact),
    ]),
];
