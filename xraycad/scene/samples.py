"""Offering a module's phantom in Sample Data."""

from typing import Any

import slicer


def register_sample(module: Any, sample_name: str) -> None:
    """Register the phantom after Slicer has started. It is computed, not downloaded."""

    def register() -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="XRayCAD",
            sampleName=sample_name,
            uris=[],
            fileNames=[],
            thumbnailFileName=module.resourcePath(f"Icons/{module.moduleName}Sample.png"),
            customDownloader=lambda _: slicer.util.getModuleWidget(module.moduleName).loadSample(),
        )

    slicer.app.connect("startupCompleted()", register)
