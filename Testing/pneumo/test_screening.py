from xraycad.pneumo import ZONES, chest_phantom, screen


def test_scores_follow_the_opacities_and_need_a_model(chest):
    positive = screen(chest.radiograph, model="demo")
    assert screen(chest.radiograph).score is None
    assert (positive.finding, list(positive.zone_scores)) == ("above threshold", list(ZONES))
    assert screen(chest_phantom(701).radiograph, model="demo").finding == "below threshold"
    assert "demonstration model" in positive.notes[-1]


def test_an_image_too_coarse_for_the_model_gets_no_score():
    found = screen(chest_phantom(702, pixel_size_mm=0.9).radiograph, model="demo")
    assert (found.status, found.score) == ("review", None)
    assert "too coarse" in found.reasons[0]
