//! Whatever `cjson` decodes and can encode, it can decode again.

#![no_main]

const SCRIPT: &str = "
    local decoded, value = pcall(cjson.decode, ARGV[1])
    if not decoded then return end
    local encoded, text = pcall(cjson.encode, value)
    if encoded then cjson.decode(text) end
    return {value}";

libfuzzer_sys::fuzz_target!(|input: &[u8]| skerry_fuzz::eval(SCRIPT, input));
