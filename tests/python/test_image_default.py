"""The default training on images and signals, through its estimators."""

import pickle
import re

import numpy as np
import pytest
from command_line import run
from exported import run_onnx

import tandem


def hooks(count, seed):
    """A faint hook or its mirror image, anywhere in 12 x 12 pixels of noise."""
    rng = np.random.default_rng(seed)
    images, labels = rng.normal(100, 20, (count, 12, 12)), rng.integers(0, 2, count)
    for image, label, (top, left) in zip(images, labels, rng.integers(1, 7, (count, 2)), strict=True):
        image[top : top + 5, left + 4 * label] += 90
        image[top + 4, left : left + 5] += 90
    return images.clip(0, 255).astype(np.uint8), labels


def pulses(count, seed):
    """Two channels in very different units, of which the second has a pulse. The targets are its place and height."""
    rng = np.random.default_rng(seed)
    place, height = rng.uniform(10, 50, (count, 1)), rng.uniform(1, 2, (count, 1))
    pulse = height * np.exp(-(((np.arange(60) - place) / 3) ** 2)) + rng.normal(0, 0.05, (count, 60))
    return np.stack([rng.normal(5e4, 1e3, (count, 60)), 1e-3 * pulse], axis=2), np.c_[place, height]


def quick(net="auto", kind=tandem.CNNClassifier, **options):
    return kind(net, effort="quick", device="cpu", **options)


@pytest.fixture(scope="module")
def model():
    return quick().fit(*hooks(400, 0))


def test_a_shape_is_found_anywhere_and_is_not_flipped(model):
    assert model.score(*hooks(500, 1)) > 0.97
    assert (model.solver_, model.flip_, model.tf32_) == ("recipe", False, False)
    assert model.held_out_["score"] < 0.1 < 0.5 < model.held_out_["linear"]
    assert [own["share"] for own in model.candidates_] == [0, 0, 0, 1, 0]


def test_the_model_is_a_plain_chain_that_is_stored_and_exported(model, tmp_path):
    images = hooks(20, 1)[0]
    model.save(tmp_path / "model")
    for copy in (tandem.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(images), model.predict_proba(images))
        assert copy.held_out_ == model.held_out_
    model.export(tmp_path / "m.onnx")
    exported = run_onnx(tmp_path / "m.onnx", images[..., None].astype(np.float32))
    np.testing.assert_allclose(exported[0], model.predict_proba(images), atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["newton", "adam", "auto"])
def test_further_training_keeps_what_was_learnt(model, solver, tmp_path):
    model.save(tmp_path / "model")
    for seed in (2, 3):
        further = tandem.load(tmp_path / "model").set_params(warm_start=True, solver=solver, max_iter=3)
        further.fit(*hooks(100, seed)).save(tmp_path / "model")
        assert further.l2_ == 0 and further.held_out_ is None
        assert further.score(*hooks(500, 1)) > 0.97
        assert solver != "newton" or further.loss_ < further.loss_curve_[0]


def test_the_verdict_is_that_of_the_saved_network_on_the_validation_rows():
    images, labels = hooks(70, 1)
    fitted = quick(max_iter=5).fit(*hooks(400, 0), X_val=images, y_val=labels)
    log_loss = -np.log(fitted.predict_proba(images)[np.arange(70), labels]).mean()
    assert fitted.held_out_["score"] == pytest.approx(log_loss, rel=1e-4)


def test_a_flip_is_taken_where_it_shows_what_the_rows_lack():
    def sideways(count, seed, side):
        images, labels = hooks(count, seed)
        images[labels != side] = images[labels != side, :, ::-1]
        is_upright = np.arange(count) % 2 == 0
        images[~is_upright] = images[~is_upright, ::-1]
        return images, is_upright

    images, labels = sideways(100, 1, side=1)
    fitted = quick().fit(*sideways(300, 0, side=0), X_val=images, y_val=labels)
    assert fitted.flip_ and fitted.score(*sideways(300, 2, side=1)) > 0.97


@pytest.mark.filterwarnings("ignore::tandem.DataWarning")
def test_copies_of_noise_do_not_look_like_learning(rng):
    images, labels = rng.integers(0, 256, (100, 7, 7), np.uint8), rng.integers(0, 2, 100)
    fitted = quick(shift=0, flip=False).fit(np.tile(images, (4, 1, 1)), np.tile(labels, 4))
    assert fitted.held_out_["score"] > 0.4


def test_a_model_that_is_no_better_than_a_constant_says_so():
    images, labels = hooks(60, 1)
    with pytest.warns(tandem.DataWarning, match="no better than a constant"):
        quick("conv(16) gelu maxpool(10) dense(2)", shift=0, flip=False).fit(
            *hooks(300, 0), X_val=images, y_val=1 - labels
        )


@pytest.mark.parametrize("seed", range(3))
def test_a_few_held_out_rows_that_are_all_right_give_no_certainty(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(100) % 2
    fitted = quick(shift=0, flip=False).fit(rng.normal(size=(100, 6, 6)) + labels[:, None, None], labels)
    assert min(own["score"] for own in fitted.candidates_) > 1e-4


def test_validation_images_that_are_trained_on_are_not_scored():
    (images, labels), (new, truth) = hooks(100, 0), hooks(30, 1)
    model = quick(max_iter=3)
    with pytest.warns(tandem.DataWarning) as caught:
        apart = model.fit(images, labels, X_val=new, y_val=truth).held_out_
        assert (
            model.fit(images, labels, X_val=np.r_[images[:9], new], y_val=np.r_[labels[:9], truth]).held_out_ == apart
        )
        own = model.fit(images, labels).held_out_
        assert model.fit(images, labels, X_val=images, y_val=labels).held_out_ == own
    assert [str(own.message) for own in caught if "training images too" in str(own.message)] == [
        "9 of the 39 images for validation are training images too, so they are not scored",
        "100 of the 100 images for validation are training images too, so others are held out",
    ]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("wild", [-99999, -3.4e38])
def test_wild_values_are_named_and_spoil_nothing(wild, tmp_path):
    (images, labels), (new, truth) = hooks(400, 0), hooks(300, 1)
    images, new = images.astype(np.float32), new.astype(np.float32)
    images[::40, 0, 0] = new[0, 0, 0] = wild
    with pytest.warns(tandem.DataWarning, match=re.escape(f"the value {wild:g} is far from")):
        fitted = quick(shift=1, flip=False).fit(images, labels)
    assert fitted.score(new, truth) > 0.97
    fitted.export(tmp_path / "m.onnx")
    np.testing.assert_allclose(run_onnx(tmp_path / "m.onnx", new[..., None])[0], fitted.predict_proba(new), atol=1e-5)
    assert (
        fitted.set_params(warm_start=True, solver="adam", effort="standard", max_iter=1)
        .fit(images, labels)
        .score(new, truth)
        > 0.97
    )


@pytest.mark.parametrize("factor", [1 / 255, 257])
def test_images_in_other_units_give_a_warning(model, factor):
    with pytest.warns(tandem.DataWarning, match="times as much as those of the training"):
        model.predict(hooks(20, 1)[0] * float(factor))


@pytest.mark.parametrize(("length", "shape"), [(60, None), (30, (1, 30, 20))])
def test_a_pulse_in_one_of_many_channels_is_found(length, shape, rng, tmp_path):
    signals, labels = rng.normal(size=(900, length, 20)), np.arange(900) % 2
    for signal, label, start in zip(signals, labels, rng.integers(length - 6, size=900), strict=True):
        signal[start : start + 6, 9 + label] += 4
    fitted = quick(input_shape=shape, shift=2, flip=False).fit(signals[:600], labels[:600])
    assert fitted.score(signals[600:], labels[600:]) > 0.97
    np.savez(tmp_path / "signals.npz", X=signals[:600], y=labels[:600])
    given = "--shape 1,30,20" if shape else ""
    run(tmp_path, f"train signals.npz --effort quick --shift 2 --no-flip --device cpu -o model {given}")
    np.testing.assert_array_equal(tandem.load(tmp_path / "model").predict(signals), fitted.predict(signals))


def test_patience_goes_on_to_the_last_epoch():
    fitted = quick(max_iter=400, n_iter_no_change=3, shift=1, flip=False).fit(*hooks(400, 0))
    assert fitted.summary_.stop_reason == "no_improvement" and fitted.n_iter_ < 200
    assert fitted.score(*hooks(500, 1)) > 0.97


@pytest.mark.parametrize("arrange", [lambda x: x, lambda x: x.swapaxes(1, 2), lambda x: x[:, None]])
def test_a_signal_is_regressed_with_its_channels_on_any_axis(arrange, tmp_path):
    (signals, targets), (new, truth) = pulses(500, 0), pulses(500, 1)
    fitted = quick(kind=tandem.CNNRegressor).fit(arrange(signals), targets)
    assert fitted.score(arrange(new), truth) > 0.95
    assert not fitted.flip_ and "maxpool(2)" not in fitted.network_
    low, high = fitted.predict_interval(arrange(new), 0.9)
    assert 0.8 < np.mean((low < truth) & (truth < high)) < 0.98
    fitted.save(tmp_path / "model")
    loaded = tandem.load(tmp_path / "model")
    assert type(loaded) is tandem.CNNRegressor
    np.testing.assert_array_equal(loaded.predict(arrange(new)), fitted.predict(arrange(new)))


def test_a_linear_model_is_kept_where_it_is_better(rng):
    spectra = 100 * np.sin(np.arange(40)) + rng.normal(size=(600, 40))
    targets = spectra @ rng.normal(size=40)
    fitted = quick(kind=tandem.CNNRegressor).fit(spectra[:400], targets[:400])
    assert fitted.network_ == "avgpool(1) dense(1)" and fitted.score(spectra[400:], targets[400:]) > 0.9999


def test_an_image_may_have_several_labels(tmp_path):
    def bright_or_not(count, seed):
        images, labels = hooks(count, seed)
        is_bright = np.arange(count) % 2
        return images + 30.0 * is_bright[:, None, None], np.c_[labels, is_bright]

    quick(shift=1, flip=False).fit(*bright_or_not(400, 0)).save(tmp_path / "model")
    assert tandem.load(tmp_path / "model").score(*bright_or_not(300, 1)) > 0.95


def test_weights_decide_between_contrary_labels():
    images, labels = hooks(300, 0)
    both = np.concatenate([images, images]), np.concatenate([labels, 1 - labels])
    fitted = quick(shift=1, flip=False).fit(*both, sample_weight=np.repeat([1e-3, 1e-1], 300))
    assert fitted.score(*hooks(300, 1)) < 0.05


def test_without_held_out_rows_there_is_no_trial_and_no_verdict():
    fitted = quick(early_stopping=False, max_iter=6).fit(*hooks(40, 0))
    assert (fitted.shift_, fitted.flip_, fitted.held_out_, fitted.candidates_) == (0, False, None, [])


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 1), (5, 19, 3), (70, 131, 3), (1, 2500, 2), (900, 3, 1)])
@pytest.mark.filterwarnings("ignore::tandem.DataWarning")
def test_a_network_is_sized_to_any_image(shape, rng):
    images = rng.normal(size=(24, *shape))
    fitted = quick(max_iter=1, pixel_order="hwc").fit(images, np.arange(24) % 3)
    np.testing.assert_allclose(fitted.predict_proba(images).sum(axis=1), 1)
