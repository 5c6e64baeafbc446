//! Steps through DER, for the containers of which only the certificates matter.

use x509_cert::der::{
    Decode, Encode, Reader, SliceReader, Tag, Tagged,
    asn1::{AnyRef, ObjectIdentifier},
};

/// The values that follow each other in these bytes.
pub fn values(bytes: &[u8]) -> Option<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(bytes).ok()?;
    let mut values = Vec::new();
    while !reader.is_finished() {
        values.push(AnyRef::decode(&mut reader).ok()?);
    }
    Some(values)
}

/// The value at this path of indices below the value that `bytes` starts with.
pub fn at<'a>(bytes: &'a [u8], path: &[usize]) -> Option<AnyRef<'a>> {
    below(AnyRef::decode(&mut SliceReader::new(bytes).ok()?).ok()?, path)
}

/// The value at this path of indices. It also leads through an octet string that holds DER.
pub fn below<'a>(value: AnyRef<'a>, path: &[usize]) -> Option<AnyRef<'a>> {
    path.iter().try_fold(value, |value, index| values(value.value())?.get(*index).copied())
}

pub fn is_identifier(value: Option<AnyRef>, expected: ObjectIdentifier) -> bool {
    value.is_some_and(|value| value.tag() == Tag::ObjectIdentifier && value.value() == expected.as_bytes())
}

/// The certificates of a PKCS#7 file, as Windows exports a chain. `None` if it is no such file.
pub fn pkcs7_certificates(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    const SIGNED_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.2");
    if !is_identifier(at(bytes, &[0]), SIGNED_DATA) {
        return None;
    }
    let certificates = at(bytes, &[1, 0, 3])?;
    values(certificates.value())?.iter().map(|certificate| certificate.to_der().ok()).collect()
}
