//! `struct` takes any format, on the first line, with any data after it.

#![no_main]

const SCRIPT: &str = r"
    local format, data = string.match(ARGV[1], '^([^\n]*)\n?(.*)$')
    pcall(struct.size, format)
    pcall(struct.pack, format, 1, -1.5, data, 2 ^ 63, data)
    pcall(struct.unpack, format, data, string.byte(data))
    pcall(function() struct.pack(format, struct.unpack(format, data)) end)";

libfuzzer_sys::fuzz_target!(|input: &[u8]| skerry_fuzz::eval(SCRIPT, input));
