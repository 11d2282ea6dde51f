"""The file formats: DICOM, NRRD, NIfTI, MetaImage, pictures and Slicer's own files."""
