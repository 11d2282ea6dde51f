"""Offering a module's phantom in Sample Data."""

from typing import Any

import slicer


def register_sample(module: Any, sample_name: str) -> None:
    """Register the phantom once Slicer has started. It is computed, not downloaded."""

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
        # Sample Data makes its buttons only once, when it is first opened.
        if page := getattr(slicer.modules, "SampleDataWidget", None):
            sources = page.logic.sampleDataSourcesByCategory()
            page.setCategoriesFromSampleDataSources(page.categoryLayout, sources, page.logic)
            page.setCategoryVisible(page.logic.developmentCategoryName, page.developerMode)

    if slicer.util.mainWindow():  # the module was added by drag and drop
        register()
    else:
        slicer.app.connect("startupCompleted()", register)
