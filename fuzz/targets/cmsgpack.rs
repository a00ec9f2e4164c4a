//! Whatever `cmsgpack` unpacks and can pack, it can unpack again.

#![no_main]

const SCRIPT: &str = "
    pcall(cmsgpack.unpack_limit, ARGV[1], 2, 1)
    local unpacked, value = pcall(cmsgpack.unpack, ARGV[1])
    if not unpacked then return end
    local packed, bytes = pcall(cmsgpack.pack, value)
    if not packed then return end
    local again, fault = pcall(cmsgpack.unpack, bytes)
    -- A table nested too deeply is packed as nil even if it is a key, as in Redis.
    assert(again or fault:find('table index is nil'), fault)";

libfuzzer_sys::fuzz_target!(|input: &[u8]| skerry_fuzz::eval(SCRIPT, input));
