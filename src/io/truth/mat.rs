//! The few kinds of MATLAB variable that the benchmark's files hold.

use std::io::Read;
use std::path::Path;

use matrw::{MatVariable, MatlabType};
use ndarray::{Array2, ShapeBuilder};

use crate::{Error, LabelMap, Result};

/// A MAT file, split into its variables.
///
/// matrw gets one whole, uncompressed variable at a time, under MATLAB's own header. Given a file, it refuses
/// SciPy's header, and panics on a damaged stream and on some sound variables that are of no interest here.
pub(crate) struct Mat<'a> {
    path: &'a Path,
    /// Each variable's name, and a file that holds it alone.
    variables: Vec<(String, Vec<u8>)>,
}

impl<'a> Mat<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
        Ok(Self { path, variables: split(&bytes).map_err(|problem| Error::file(path, problem))? })
    }

    pub fn names(&self) -> Vec<&str> {
        self.variables.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The error for a file without the variable or variables `wanted`.
    pub fn lacks(&self, wanted: &str) -> Error {
        Error::file(self.path, format!("must hold {wanted}, but its variables are {:?}", self.names()))
    }

    pub fn variable(&self, name: &str) -> Result<Variable<'_>> {
        let found = self.variables.iter().find(|(found, _)| found == name);
        let (name, alone) = found.ok_or_else(|| self.lacks(&format!("`{name}`")))?;
        // Nonsense inside an uncompressed variable, which no checksum guards, can still make matrw panic.
        let value = std::panic::catch_unwind(|| matrw::load_matfile_from_u8(alone).ok()?.take(name));
        match value {
            Ok(Some(value)) => Ok(Variable { path: self.path, name, value }),
            _ => {
                Err(Error::file(self.path, format!("`{name}` is damaged, or of a kind that cannot be read")))
            }
        }
    }
}

fn split(file: &[u8]) -> Result<Vec<(String, Vec<u8>)>, &'static str> {
    const COMPRESSED: u32 = 15;
    const WORDING: &[u8] = b"MATLAB 5.0 MAT-file, ";
    let (mut header, mut rest) = match file.split_first_chunk::<128>() {
        Some((header @ [.., 0, 1, b'I', b'M'], rest)) => (*header, rest),
        Some(([.., 0, 2, b'I', b'M'], _)) => return Err("is a version 7.3 MAT file; save it with -v7"),
        _ => return Err("is not a little-endian MAT file of version 5 to 7"),
    };
    header[..WORDING.len()].copy_from_slice(WORDING);
    let (mut variables, mut allowance) = (Vec::new(), 1usize << 30);
    while !rest.is_empty() {
        let (kind, contents) = element(rest).ok_or("is cut short")?;
        let mut alone = header.to_vec();
        let (variable, after) = rest.split_at_checked(8 + contents.len()).ok_or("is cut short")?;
        if kind == COMPRESSED {
            let mut stream = flate2::bufread::ZlibDecoder::new(contents).take(allowance as u64);
            stream.read_to_end(&mut alone).map_err(|_| "is damaged: a variable does not decompress")?;
        } else {
            alone.extend_from_slice(variable);
        }
        allowance = allowance.checked_sub(alone.len()).ok_or("holds more than the limit of 1 GiB")?;
        // What has no name is MATLAB's own bookkeeping.
        if let Some(name) = name(&alone[header.len()..]).filter(|name| !name.is_empty()) {
            variables.push((name.to_owned(), alone));
        }
        rest = after;
    }
    Ok(variables)
}

/// The type and contents of the element that `bytes` start with.
fn element(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let kind = word(0)?;
    let (start, length) = if kind >> 16 == 0 { (8, word(4)?) } else { (4, kind >> 16) };
    Some((kind & 0xffff, bytes.get(start..)?.get(..length as usize)?))
}

/// A variable's name, which follows 16 bytes of flags and its dimensions.
fn name(variable: &[u8]) -> Option<&str> {
    let after_flags = element(variable)?.1.get(16..)?;
    let dimensions = 8 + element(after_flags)?.1.len().next_multiple_of(8);
    str::from_utf8(element(after_flags.get(dimensions..)?)?.1).ok()
}

pub(crate) struct Variable<'a> {
    path: &'a Path,
    name: &'a str,
    value: MatVariable,
}

impl Variable<'_> {
    pub fn strengths(&self) -> Result<Array2<f32>> {
        let refuse =
            || Error::file(self.path, format!("`{}` is not a full matrix of real numbers", self.name));
        Ok(numbers(&self.value)
            .ok_or_else(refuse)?
            .mapv(|value| value as f32)
            .as_standard_layout()
            .into_owned())
    }

    /// The cells: label matrices, or structures with one in the field `Segmentation`.
    pub fn label_maps(&self) -> Result<Vec<LabelMap>> {
        let label_map = |(cell, number): (&MatVariable, usize)| {
            let values = numbers(field(cell, "Segmentation").unwrap_or(cell));
            values.and_then(|values| labels(&values)).ok_or_else(|| {
                let problem = "is not a matrix of whole-number labels, nor has one as `Segmentation`";
                Error::file(self.path, format!("`{}{{{number}}}` {problem}", self.name))
            })
        };
        self.cells().iter().zip(1..).map(label_map).collect()
    }

    /// The field `Boundaries` of each cell, if all have one.
    pub fn boundaries(&self) -> Option<Vec<Array2<bool>>> {
        let mask = |cell| Some(numbers(field(cell, "Boundaries")?)?.mapv(|value| value != 0.0));
        self.cells().iter().map(mask).collect()
    }

    fn cells(&self) -> &[MatVariable] {
        match &self.value {
            MatVariable::CellArray(cells) => &cells.value,
            MatVariable::StructureArray(structures) => &structures.value,
            single => std::slice::from_ref(single),
        }
    }
}

fn field<'a>(variable: &'a MatVariable, name: &str) -> Option<&'a MatVariable> {
    match variable {
        MatVariable::Structure(fields) => fields.get(name),
        _ => None,
    }
}

/// The values of a real matrix that is not empty.
fn numbers(variable: &MatVariable) -> Option<Array2<f64>> {
    let MatVariable::NumericArray(array) = variable else { return None };
    let (&[rows @ (1..), columns @ (1..)], None) = (&array.dim[..], &array.value_cmp) else { return None };
    macro_rules! widened {
        ($($kind:ident)*) => {
            match &array.value {
                $(MatlabType::$kind(values) => values.iter().map(|&value| value as f64).collect(),)*
                MatlabType::F64(values) => values.clone(),
                MatlabType::BOOL(values) => values.iter().map(|&value| f64::from(value)).collect(),
                MatlabType::UTF8(_) | MatlabType::UTF16(_) => return None,
            }
        };
    }
    Array2::from_shape_vec((rows, columns).f(), widened!(U8 I8 U16 I16 U32 I32 U64 I64 F32)).ok()
}

fn labels(values: &Array2<f64>) -> Option<LabelMap> {
    // Labels may be negative; the shift keeps them all clear of `LabelMap::NONE`.
    let least = values.fold(f64::INFINITY, |least, &value| least.min(value));
    let mut whole = true;
    let labels = values.mapv(|value| {
        let label = (value - least) as u32;
        whole &= f64::from(label) == value - least && label != LabelMap::NONE;
        label
    });
    whole.then(|| LabelMap::from_labels(labels.view()))
}
