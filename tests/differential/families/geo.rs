use crate::check::Check;
use crate::spec::{Spec, spec};

/// Redis leaves open which of the members at one distance a COUNT keeps, so searches have a key
/// whose members are all in different places.
const PLACES: &[(&str, Check)] = &[("GEOADD 'places {longitude latitude member}", Check::Exact)];

pub const SPECS: &[Spec] = &[
    spec("GEOADD zset [NX|XX] [CH] {longitude latitude member}").often(),
    spec("GEOADD 'places {longitude latitude nth-name}5..12").never_mangled().often(),
    spec("ZADD zset <count|-3|1e15|4.6e15> member"),
    spec("<GEOPOS|GEOHASH> zset {member}0..3"),
    spec("GEODIST zset member member [M|KM|FT|MI]").often(),
    spec(
        "GEOSEARCH <'places|'places|'absent> <FROMMEMBER member|FROMLONLAT longitude latitude> \
         <BYRADIUS length|BYBOX length length> <M|KM|KM|FT|MI> [ASC|DESC] [COUNT count [ANY]] \
         [WITHCOORD] [WITHDIST] [WITHHASH]",
    )
    .before(PLACES)
    .often(),
    spec("GEOSEARCH zset FROMLONLAT longitude latitude BYRADIUS length KM [WITHDIST]"),
    spec(
        "GEOSEARCHSTORE zset <'places|'absent> <FROMMEMBER member|FROMLONLAT longitude latitude> \
         <BYRADIUS length|BYBOX length length> <KM|MI> [DESC] [COUNT count [ANY]] [STOREDIST]",
    )
    .before(PLACES),
    spec(
        "<GEORADIUS|GEORADIUS_RO> 'places longitude latitude length <M|KM|MI> [[WITHDIST]] \
         [COUNT count [ANY]] [ASC|DESC] [STORE zset|STOREDIST zset]",
    )
    .before(PLACES),
    spec(
        "<GEORADIUSBYMEMBER|GEORADIUSBYMEMBER_RO> <'places|'absent> member length <M|KM|MI> \
         [[WITHCOORD]] [COUNT count] [ASC|DESC] [STORE zset|STOREDIST zset]",
    )
    .before(PLACES),
];
