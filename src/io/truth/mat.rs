//! The few kinds of MATLAB variable that the benchmark's files hold.

use std::io::Read;
use std::path::Path;

use matrw::{MatFile, MatVariable, MatlabType};
use ndarray::{Array2, ShapeBuilder};

use crate::{Error, LabelMap, Result};

pub(crate) struct Mat<'a> {
    path: &'a Path,
    variables: MatFile,
}

impl<'a> Mat<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
        let bytes = inflated(&bytes).map_err(|problem| Error::file(path, problem))?;
        // Nonsense inside an uncompressed variable, which no checksum guards, can still make matrw panic.
        match std::panic::catch_unwind(|| matrw::load_matfile_from_u8(&bytes)) {
            Ok(Ok(variables)) => Ok(Self { path, variables }),
            _ => Err(Error::file(path, "is damaged, or holds a kind of variable that cannot be read")),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.variables.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The error for a file without the variable or variables `wanted`.
    pub fn lacks(&self, wanted: &str) -> Error {
        Error::file(self.path, format!("must hold {wanted}, but its variables are {:?}", self.names()))
    }

    /// The variable `name` as a matrix.
    pub fn strengths(&self, name: &str) -> Result<Array2<f32>> {
        let values = numbers(&self.variables[name]).ok_or_else(|| {
            Error::file(self.path, format!("`{name}` is not a full matrix of real numbers"))
        })?;
        Ok(values.mapv(|value| value as f32).as_standard_layout().into_owned())
    }

    /// The cells of the variable `name`: label matrices, or structures with one in the field `Segmentation`.
    pub fn label_maps(&self, name: &str) -> Result<Vec<LabelMap>> {
        let label_map = |(index, cell): (usize, &MatVariable)| {
            let values = numbers(field(cell, "Segmentation").unwrap_or(cell));
            values.and_then(|values| labels(&values)).ok_or_else(|| {
                let problem = "is not a matrix of whole-number labels, nor has one as `Segmentation`";
                Error::file(self.path, format!("`{name}{{{}}}` {problem}", index + 1))
            })
        };
        self.cells(name)?.iter().enumerate().map(label_map).collect()
    }

    /// The field `Boundaries` of each cell of the variable `name`, if all have one.
    pub fn boundaries(&self, name: &str) -> Result<Option<Vec<Array2<bool>>>> {
        let mask = |cell| Some(numbers(field(cell, "Boundaries")?)?.mapv(|value| value != 0.0));
        Ok(self.cells(name)?.iter().map(mask).collect())
    }

    fn cells(&self, name: &str) -> Result<&[MatVariable]> {
        match &self.variables[name] {
            MatVariable::Null => Err(self.lacks(&format!("`{name}`"))),
            MatVariable::CellArray(cells) => Ok(&cells.value),
            MatVariable::StructureArray(structures) => Ok(&structures.value),
            single => Ok(std::slice::from_ref(single)),
        }
    }
}

/// The same file without compression. Left to itself, matrw panics on a damaged stream, and takes a file that
/// is cut short for one with fewer variables.
fn inflated(file: &[u8]) -> Result<Vec<u8>, &'static str> {
    const COMPRESSED: u32 = 15;
    const MAX_BYTES: u64 = 1 << 30;
    let (mut plain, mut rest) = match file.split_first_chunk::<128>() {
        Some((header @ [.., 0, 1, b'I', b'M'], rest)) => (header.to_vec(), rest),
        Some(([.., 0, 2, b'I', b'M'], _)) => return Err("is a version 7.3 MAT file; save it with -v7"),
        _ => return Err("is not a little-endian MAT file of version 5 to 7"),
    };
    while !rest.is_empty() {
        let word = |at: usize| Some(u32::from_le_bytes(*rest.get(at..)?.first_chunk()?));
        let split = word(4).and_then(|length| rest.split_at_checked((length as usize).checked_add(8)?));
        let (variable, after) = split.ok_or("is cut short")?;
        if word(0) == Some(COMPRESSED) {
            let mut stream = flate2::bufread::ZlibDecoder::new(&variable[8..]).take(MAX_BYTES);
            stream.read_to_end(&mut plain).map_err(|_| "is damaged: a variable does not decompress")?;
        } else {
            plain.extend_from_slice(variable);
        }
        if plain.len() as u64 > MAX_BYTES {
            return Err("holds more than the limit of 1 GiB");
        }
        rest = after;
    }
    Ok(plain)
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
