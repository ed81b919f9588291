//! The command's readers of `.npy` and label files.

use flexlite::{Budget, ElementType};

use crate::{Target, cli, mutate};

/// Tensors in numpy's files.
pub const NPY: Target = Target {
    name: "npy",
    run: |file| {
        let Ok(array) = cli::npy::Array::parse(file.into()) else { return false };
        let last = array.shape().first().and_then(|count| count.checked_sub(1));
        let budget = Budget::new(1 << 20);
        let tries = ElementType::ALL.iter().flat_map(|&element| [(element, None), (element, last)]);
        tries.filter(|&(element, entry)| array.tensor(element, entry, &budget).is_ok()).count() > 0
    },
    seeds: || {
        let file = |kind: &str, order: &str, shape: &str| {
            let header =
                format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
            let len = (header.len() as u16).to_le_bytes();
            [b"\x93NUMPY\x01\0", &len[..], header.as_bytes(), &[1, 0, 0, 0].repeat(24)].concat()
        };
        let kinds = ["<f4", ">f2", "|i1", "|u1", ">i8", "|b1", ">c8", "|V2", "|S3", "<U2"];
        let layouts =
            [("False", "()"), ("True", "(2, 3, 2)"), ("False", "(5,)"), ("True", "(0, 2)")];
        kinds
            .iter()
            .flat_map(|kind| layouts.map(|(order, shape)| file(kind, order, shape)))
            .collect()
    },
    mutate: |file, random| {
        // The header's length stays right, and its text is what changes.
        let Some(end) = file.iter().position(|&byte| byte == b'\n').filter(|&end| end > 10) else {
            return mutate::bytes(file, random);
        };
        let mut header = file[10..end].to_vec();
        (0..random.usize(1..=3)).for_each(|_| mutate::text(&mut header, random));
        let len = (header.len() as u16 + 1).to_le_bytes();
        file.splice(8..end, len.into_iter().chain(header));
    },
};

/// The names of a classifier's classes.
pub const LABELS: Target = Target {
    name: "labels",
    run: |file| (2..=4).filter(|&classes| cli::labels::parse(file, classes).is_ok()).count() > 0,
    seeds: || {
        let texts = [
            "cat\ndog\nowl\n",
            "\u{feff}0 background\r\n1 cat\r\n3 dog\r\n",
            "0:cat\n1:dog\n2:owl",
            "n01440764 tench, Tinca tinca\nn01443537 goldfish\n",
            "index,mid,display_name\n0,/m/09x0r,Speech\n1,/m/0ytgt,\"Child, kid\"\n",
            "{0: 'cat',\n 1: \"dog\"}",
            "[\"cat\", \"dog\", \"owl\"]",
        ];
        let utf16 = "\u{feff}cat\ndog\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        texts.map(Vec::from).into_iter().chain([utf16]).collect()
    },
    mutate: mutate::text,
};
