//! Reads little-endian fields from bytes that may be damaged.

/// What is wrong with a record, to be put in a message beside the record's place.
pub type Fault = &'static str;
pub type Parsed<T> = Result<T, Fault>;

pub const CUT_SHORT: Fault = "its record ends too soon";

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..length).ok_or(CUT_SHORT)
    }

    /// A number of up to eight bytes.
    #[inline(always)]
    pub fn number(&mut self, width: usize) -> Parsed<usize> {
        Ok(self.take(width)?.iter().rfold(0, |high, &byte| high << 8 | usize::from(byte)))
    }

    /// Bytes that follow their own count, which takes `width` bytes.
    pub fn counted(&mut self, width: usize) -> Parsed<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    /// A number in base 128, of up to 35 bits.
    #[inline(always)]
    pub fn varint(&mut self) -> Parsed<usize> {
        let mut number = 0;
        for shift in [0, 7, 14, 21, 28] {
            let &byte = self.0.split_off_first().ok_or(CUT_SHORT)?;
            number |= usize::from(byte & 127) << shift;
            if byte < 128 {
                return Ok(number);
            }
        }
        Err("a number in it is too long")
    }
}

#[inline(always)]
pub fn ensure(holds: bool, fault: Fault) -> Parsed<()> {
    if holds { Ok(()) } else { Err(fault) }
}

/// The `index`th of packed fields of up to 32 bits, the lowest first. Zeros follow the bytes.
#[inline(always)]
pub fn field(bytes: &[u8], bits: usize, index: usize) -> u64 {
    let rest = bytes.get(index * bits / 8..).unwrap_or_default();
    let word = match rest.first_chunk() {
        Some(&eight) => u64::from_le_bytes(eight),
        None => rest.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)),
    };
    word >> (index * bits % 8) & ((1 << bits) - 1)
}
