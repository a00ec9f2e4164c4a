//! The sizes of a slab's blocks. Small ones go up in fours. Larger ones go up by about a sixteenth,
//! and are chosen so that a whole number of them fills a page.

use crate::memory::pages;

/// The bytes at the start of a page that hold no blocks.
pub const PAGE_HEADER: usize = 32;
const STEP: usize = 4;
const LARGEST_STEPPED: usize = 192;
/// It holds the longest string that an entry may, with a long key.
pub const LARGEST: usize = fill_page(17 << 10);

/// The size of the pages for blocks of `size`.
#[inline(always)]
pub const fn page_size(size: usize) -> usize {
    if size < 2048 { pages::SMALL } else { pages::LARGE }
}

pub const fn blocks_per_page(size: usize) -> usize {
    (page_size(size) - PAGE_HEADER) / size
}

/// The largest multiple of 8 of which a page holds as many as it does of `size`.
const fn fill_page(size: usize) -> usize {
    (page_size(size) - PAGE_HEADER) / blocks_per_page(size) / 8 * 8
}

const fn size_after(size: usize) -> usize {
    if size < LARGEST_STEPPED {
        return size + STEP;
    }
    let next = fill_page((size + size / 16).next_multiple_of(8));
    if next < LARGEST { next } else { LARGEST }
}

pub const COUNT: usize = {
    let (mut count, mut size) = (1, STEP);
    while size < LARGEST {
        (count, size) = (count + 1, size_after(size));
    }
    count
};

/// Each class's size.
pub static SIZES: [u16; COUNT] = {
    let (mut sizes, mut class) = ([STEP as u16; COUNT], 1);
    while class < COUNT {
        sizes[class] = size_after(sizes[class - 1] as usize) as u16;
        class += 1;
    }
    sizes
};

static CLASS_BY_STEPS: [u8; LARGEST / STEP + 1] = {
    let (mut classes, mut class, mut steps) = ([0; LARGEST / STEP + 1], 0, 0);
    while steps < classes.len() {
        class += (steps * STEP > SIZES[class] as usize) as usize;
        classes[steps] = class as u8;
        steps += 1;
    }
    classes
};

/// The smallest class that holds `len` bytes, and its size, unless none does.
#[inline(always)]
pub fn class_of(len: usize) -> Option<(usize, usize)> {
    let steps = len.max(1).div_ceil(STEP);
    if len <= LARGEST_STEPPED {
        return Some((steps - 1, steps * STEP));
    }
    let class = usize::from(*CLASS_BY_STEPS.get(steps)?);
    Some((class, SIZES[class].into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_length_has_the_least_class_that_fits_and_keeps_its_alignment() {
        for len in 1..=LARGEST {
            let (class, size) = class_of(len).unwrap();
            assert_eq!(Some(class), SIZES.iter().position(|&size| usize::from(size) >= len));
            assert_eq!(size, SIZES[class].into());
            assert!(size <= (len + STEP).max(len + len / 6), "{len} bytes take {size}");
            assert!(size.is_multiple_of(8) || !len.is_multiple_of(8));
        }
        assert_eq!(class_of(LARGEST + 1), None);
    }
}
