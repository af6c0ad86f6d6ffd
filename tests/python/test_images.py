import pickle

import numpy as np
import pytest

import tandem

NET = "conv(4,kernel=3,pad=same) relu maxpool(2) dense(2)"


@pytest.fixture
def stripes(rng):
    images = rng.integers(0, 50, (80, 6, 8, 2), np.uint8)
    images[::2, 2] += 200
    images[1::2, :, 5] += 200
    return images, np.array(["across", "down"] * 40)


def classifier(**options):
    return tandem.CNNClassifier(NET, C=10, max_iter=5, newton={"curvature_rows": 40}, device="cpu", **options)


def test_a_classifier_learns_and_is_stored(stripes, tmp_path):
    images, labels = stripes
    model = classifier().fit(images, labels)
    assert model.score(images, labels) == 1
    assert model.summary_.history[0]["cg_steps"] >= 1
    model.save(tmp_path / "model")
    for copy in (tandem.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is tandem.CNNClassifier
        np.testing.assert_array_equal(copy.predict_proba(images), model.predict_proba(images))


def test_every_layout_gives_the_same_model(stripes):
    images, labels = stripes
    expected = classifier().fit(images, labels).predict_proba(images)
    for order, axes in {"hwc": (0, 1, 2, 3), "chw": (0, 3, 1, 2), "cwh": (0, 3, 2, 1)}.items():
        rows = images.transpose(axes).reshape(80, -1).astype(np.float64)
        model = classifier(input_shape=(6, 8, 2), pixel_order=order, scale="image").fit(rows, labels)
        np.testing.assert_array_equal(model.predict_proba(rows), expected)
        np.testing.assert_array_equal(model.predict_proba(images), expected)


@pytest.mark.parametrize("channels", [1, 2])
def test_channels_may_come_first(stripes, channels):
    last, labels = stripes[0][..., :channels], stripes[1]
    first = last.transpose(0, 3, 1, 2)
    expected = classifier().fit(last, labels).predict_proba(last)
    for model in (classifier().fit(first, labels), classifier(input_shape=last.shape[1:]).fit(first, labels)):
        assert model.input_shape_ == (6, 8, channels)
        for images in (first, last, first.reshape(80, -1)):
            np.testing.assert_array_equal(model.predict_proba(images), expected)
    np.testing.assert_array_equal(classifier().fit(last, labels).predict_proba(first), expected)


def test_images_with_two_readings_need_an_order(rng):
    images, labels = rng.random((4, 5, 6, 6)), [0, 1, 0, 1]
    with pytest.raises(ValueError, match="may have 5 channels or 6; give the pixel order"):
        classifier().fit(images, labels)
    for order, shape in {"chw": (6, 6, 5), "hwc": (5, 6, 6)}.items():
        assert classifier(pixel_order=order).fit(images, labels).input_shape_ == shape


def test_bad_images_are_named(stripes):
    images, labels = stripes
    with pytest.raises(ValueError, match=r"shape \(8, 6, 2\), but the network takes \(6, 8, 2\)"):
        classifier().fit(images, labels).predict(images.swapaxes(1, 2))
    with pytest.raises(TypeError, match="newton has no option 'rate'"):
        tandem.CNNClassifier(NET, newton={"rate": 1}).fit(images, labels)


def test_products_agree_with_differences(rng):
    network = tandem.Network(NET.replace("relu", "tanh"), (6, 8, 2), "float64", "cpu")
    images, start = rng.normal(size=(5, 6, 8, 2)), network.parameters
    direction = rng.normal(size=start.shape)
    objective = tandem.Objective(network, images, [0, 1, 1, 0, 1], l2=3.0)
    change = objective.jacobian_product(direction)
    for form in ("stored", "matrix_free"):
        assert direction @ objective.gauss_newton(direction, form) == pytest.approx(2 * np.square(change).sum() / 5)

    before = network(images)
    network.parameters = start + 1e-7 * direction
    np.testing.assert_allclose((network(images) - before) / 1e-7, change, atol=1e-4)
    summary = tandem.minimize(objective, "newton", max_iterations=3, curvature_rows=5)
    assert summary.history[-1]["f"] == pytest.approx(objective.value())
