"""Simulated recordings of randomly drawn machines, healthy or faulty: the training data of the fault classifier.

The literals are the parameters of the prior over machines. The pretrained weights depend on them and on the order of
the random draws.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from rul.vibration.envelope import Float32Array
from rul.vibration.geometry import FAULT_LOCATIONS, fault_orders
from rul.vibration.signals import Signal

# Abnormal conditions that cannot be attributed to a location in the monitored bearing.
UNLOCALIZED_FAULTS = ("periodic impacts", "bursts", "random impacts", "other bearing")
# A power is relative to the background, in the band with the highest signal-to-noise ratio. No bearing is perfect,
# so a defect counts as damage only from these powers up.
MIN_DAMAGE_POWER = {"outer_race": 0.16, "inner_race": 0.21, "ball": 0.35, "cage": 0.35}
_MIN_IMPERFECTION_POWER = 0.03
_MAX_DAMAGE_POWER = 300
_INNER_RACE_EXCITATION = 2.5  # factor on the power of an inner-race imperfection that damage elsewhere excites
_WAVETABLE_LENGTH = 4096  # samples in one cycle of a periodic wave
# Candidate bands: how many fit into the spectrum, and the fraction of the spectrum in which they are searched.
_BANDS = ((12, 1), (24, 1 / 4), (48, 1 / 8))


@dataclass(frozen=True)
class LabelledRecording:
    """A simulated signal, the parameters that a user would state, and the ground truth. Frequencies are in Hz."""

    signal: Signal
    sample_rate: float
    stated_shaft_hz: float
    orders: dict[str, float]  # nominal, by fault location
    shaft_hz: float
    defect_frequencies: dict[str, float]  # by fault location, or "other bearing"
    unlocalized_fault: str | None  # one of UNLOCALIZED_FAULTS

    @property
    def is_healthy(self) -> bool:
        return not (self.defect_frequencies or self.unlocalized_fault)


def simulate_labelled_recording(rng: np.random.Generator, tolerance: float) -> LabelledRecording:
    """Draw a machine and its condition from `rng`. `tolerance` bounds the relative error of the stated speed."""
    machine = SimulatedMachine(rng, tolerance)
    state = rng.choice(
        ["noise", "healthy", "unlocalized", "one defect", "two defects"], p=[0.02, 0.34, 0.12, 0.44, 0.08]
    )
    locations = rng.choice(
        FAULT_LOCATIONS, {"one defect": 1, "two defects": 2}.get(state, 0), replace=False, p=[0.34, 0.32, 0.26, 0.08]
    )
    has_unlocalized_fault = state == "unlocalized" or (len(locations) and rng.random() < 0.1)
    unlocalized_fault = str(rng.choice(UNLOCALIZED_FAULTS)) if has_unlocalized_fault else None
    defect_frequencies = {
        str(location): machine.add_defect(location, machine.draw_damage_power(location)) for location in locations
    }
    if unlocalized_fault == "other bearing":
        defect_frequencies[unlocalized_fault] = machine.add_other_bearing_defect()
    elif unlocalized_fault:
        machine.add_unlocalized_fault(unlocalized_fault)
    machine.add_imperfections(is_damaged=bool(defect_frequencies or unlocalized_fault))
    signal = machine.record_noise() if state == "noise" else machine.record_signal()
    return LabelledRecording(
        signal,
        machine.sample_rate,
        machine.stated_shaft_hz,
        machine.orders,
        machine.shaft_hz,
        defect_frequencies,
        unlocalized_fault,
    )


class SimulatedMachine:
    """A resonant structure with a shaft, a bearing and a sensor. Each source has its own transfer path to the sensor.

    A new machine is healthy, but has the modulations and impacts that can be mistaken for damage.

    Args:
        rng: The source of all random numbers.
        tolerance: The maximum relative error of `stated_shaft_hz`.
    """

    def __init__(self, rng: np.random.Generator, tolerance: float) -> None:
        self.rng = rng
        self.mains_hz = rng.choice([50, 60]) * rng.normal(1, 0.0005)
        self.orders, self.true_orders = self._draw_fault_orders()
        self.shaft_hz, self.stated_shaft_hz = self._draw_speeds(tolerance)
        min_sample_rate = 8.5 * self.orders["inner_race"] * self.shaft_hz
        self.sample_rate = max(min_sample_rate, min(self._draw_log_uniform(5_000, 100_000), 6000 * self.shaft_hz))
        revolution_count = (
            self._draw_log_uniform(2.6, 20) if self._draw_bernoulli(0.2) else self._draw_log_uniform(20, 330)
        )
        length = min(revolution_count * self.sample_rate / self.shaft_hz, self._draw_log_uniform(20_000, 200_000))
        self.sample_count = 64 * fft.next_fast_len(max(int(length / 64) + 1, 8), real=True)
        self.sample_indices = np.arange(self.sample_count)
        speed_variation = (
            self._draw_bernoulli(0.6) * self._draw_log_uniform(1e-4, 6e-3) * self._draw_smooth_noise(rng.integers(2, 8))
        )
        relative_speed = 1 + speed_variation - speed_variation.mean()
        # Angles are in revolutions.
        self.shaft_angle = np.cumsum(relative_speed, dtype=np.float64) * (self.shaft_hz / self.sample_rate)
        self.modes = self._draw_modes()
        self.sensor_gain = self._draw_sensor_gain()
        self.spectrum = self._draw_background()
        self.background_power = self._compute_band_powers(self.spectrum)
        self._add_benign_impacts()
        self.background_power = self._compute_band_powers(self.spectrum)

    def _draw_bernoulli(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def _draw_log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def draw_damage_power(self, location: str) -> float:
        """Return the power of a defect at `location`. Weak defects are oversampled, as they are harder to learn."""
        min_power = MIN_DAMAGE_POWER[location]
        return self._draw_log_uniform(min_power, 4 * min_power if self._draw_bernoulli(0.25) else _MAX_DAMAGE_POWER)

    def add_defect(self, location: str, power: float) -> float:
        """Add a defect at `location`, with `power` relative to the background, and return its frequency in Hz."""
        order = self.true_orders[location]
        is_synchronous = location != "cage" and abs(round(order) / order - 1) < 0.018 and self._draw_bernoulli(0.25)
        if is_synchronous:
            order = round(order)  # the rolling elements synchronize with the shaft
        self._add_source(self._draw_defect_impacts(location, order, is_synchronous), power)
        return order * self.shaft_hz

    def add_other_bearing_defect(self) -> float:
        """Add a defect at a random order, as of another bearing, and return its frequency in Hz."""
        # The selected candidate is compared only with the last nominal order, so it may be near one of the others.
        while True:
            candidates = np.array([self._draw_log_uniform(1.6, 14) for _ in self.orders])
            if np.abs(candidates / list(self.orders.values()) - 1).min() >= 0.04:
                break
        order = float(candidates[-1])
        location = self.rng.choice(FAULT_LOCATIONS[:2])
        self._add_source(
            self._draw_defect_impacts(location, order, is_synchronous=False), self._draw_log_uniform(0.8, 100)
        )
        return order * self.shaft_hz

    def add_imperfections(self, is_damaged: bool) -> None:
        """Add impacts that are too weak to count as damage. If `is_damaged`, inner-race ones may be stronger."""
        if self._draw_bernoulli(0.5):
            self.background_power = self._compute_band_powers(self.spectrum)
        for location, probability in (("outer_race", 0.4), ("inner_race", 0.3), ("ball", 0.08), ("cage", 0.08)):
            if self._draw_bernoulli(probability):
                excitation = _INNER_RACE_EXCITATION if is_damaged and location == "inner_race" else 1
                max_power = 0.9 * MIN_DAMAGE_POWER[location] * excitation
                self.add_defect(location, self._draw_log_uniform(_MIN_IMPERFECTION_POWER, max_power))
        if self._draw_bernoulli(0.35):  # of another bearing, a belt or a coupling
            impacts = self._draw_defect_impacts(
                self.rng.choice(FAULT_LOCATIONS[:2]), self._draw_log_uniform(1.3, 14), is_synchronous=False
            )
            self._add_source(impacts, self._draw_log_uniform(0.06, 0.35))
        if self._draw_bernoulli(0.3):
            self._add_source(self._draw_periodic_impacts(), self._draw_log_uniform(0.04, 0.3))

    def add_unlocalized_fault(self, fault_type: str) -> None:
        """Add a `fault_type` from UNLOCALIZED_FAULTS, other than "other bearing"."""
        rng = self.rng
        revolution_count = self.shaft_angle[-1]
        if fault_type == "periodic impacts":  # looseness, a rub or a broken tooth
            self._add_source(self._draw_periodic_impacts(), self._draw_log_uniform(0.7, 100))
        elif fault_type == "bursts":  # debris, or a damaged ball that rolls over its defect intermittently
            count = max(3, int(revolution_count * self._draw_log_uniform(0.03, 0.6)))
            starts = self._build_impulse_train(rng.uniform(0, revolution_count, count), rng.lognormal(0, 0.8, count))
            self._add_source(
                self._draw_noise_bursts(starts, self._draw_log_uniform(0.03, 1.5) * min(1, revolution_count / 20)),
                self._draw_log_uniform(0.6, 30),
            )
        else:  # contamination, poor lubrication or distributed damage
            count = max(6, int(revolution_count * self._draw_log_uniform(0.3, 8)))
            amplitudes = rng.lognormal(0, rng.uniform(0.5, 1.1), count) * rng.choice([-1, 1], count)
            self._add_source(
                self._build_impulse_train(rng.uniform(0, revolution_count, count), amplitudes),
                self._draw_log_uniform(2, 50),
            )

    def record_signal(self) -> Signal:
        """Return the machine's signal, including its tones and the artifacts of acquisition."""
        rng = self.rng
        signal = fft.irfft(self.spectrum)
        level = np.sqrt(2 * self.background_power.mean() / self.sample_count)
        signal += level * self._draw_tones()
        if self._draw_bernoulli(0.25):  # load variation
            signal *= np.exp(rng.uniform(0, 0.15) * self._draw_smooth_noise(rng.integers(2, 10)))
        if self._draw_bernoulli(0.05):  # spikes
            signal[rng.integers(self.sample_count, size=rng.integers(1, 3))] += level * self._draw_log_uniform(4, 30)
        if self._draw_bernoulli(0.05):  # clipping
            limit = rng.uniform(2.5, 8) * signal.std()
            signal = signal.clip(-limit, limit)
        if self._draw_bernoulli(0.2):  # quantization
            signal = np.rint(signal / (level * self._draw_log_uniform(0.01, 0.5)))
        return np.asarray(signal - signal.mean(), np.float64)

    def record_noise(self) -> Signal:
        """Return white or coloured noise without any machine signal."""
        white_noise = self._draw_white_noise()
        return np.asarray(
            white_noise if self._draw_bernoulli(0.6) else fft.irfft(self._apply_transfer_path(white_noise)), np.float64
        )

    def _draw_fault_orders(self) -> tuple[dict[str, float], dict[str, float]]:
        """Return the nominal orders, and the true ones with slip and a different contact angle."""
        rng = self.rng
        roller_count = int(rng.integers(7, 11) if self._draw_bernoulli(0.55) else rng.integers(7, 24))
        ratio = rng.uniform(1.6, 2.1 if self._draw_bernoulli(0.6) else 2.7) / roller_count
        geometric_orders = fault_orders(
            roller_count, ratio * rng.normal(1, 0.012 if self._draw_bernoulli(0.6) else 0.035), 1
        )
        slip = max(1 - rng.exponential(0.003 if self._draw_bernoulli(0.7) else 0.008), 0.975)
        cage = geometric_orders["cage"] * slip
        ball = geometric_orders["ball"] * max(slip - rng.exponential(0.007), 0.96)
        slip_orders = {
            "outer_race": roller_count * cage,
            "inner_race": roller_count * (1 - cage),
            "ball": ball,
            "cage": cage,
        }
        creep = rng.normal(1, 0.006 * self._draw_bernoulli(0.5), len(slip_orders))  # a race may rotate in its seat
        true_orders = dict(zip(slip_orders, creep * list(slip_orders.values()), strict=True))
        return fault_orders(roller_count, ratio, 1), true_orders

    def _draw_speeds(self, tolerance: float) -> tuple[float, float]:
        """Return the true and the stated shaft frequency in Hz."""
        rng = self.rng
        errors = [rng.normal(0, 0.003), -rng.uniform(0, tolerance), rng.uniform(-tolerance, tolerance)]
        error = float(np.clip(errors[rng.choice(3, p=[0.45, 0.25, 0.3])], -tolerance, tolerance))
        if self._draw_bernoulli(0.3):  # an induction motor on the mains, whose nameplate may give the synchronous speed
            synchronous = self.mains_hz / rng.choice([1, 2, 2, 3, 4])
            motor_slip = self._draw_log_uniform(0.002, 0.05)
            shaft_hz = synchronous * (1 - motor_slip)
            if motor_slip < tolerance and self._draw_bernoulli(0.4):
                return shaft_hz, synchronous
        else:
            shaft_hz = self._draw_log_uniform(8, 70) if self._draw_bernoulli(0.85) else self._draw_log_uniform(2, 200)
        return shaft_hz, shaft_hz / (1 + error)

    def _draw_modes(self) -> Float32Array:
        """Return the unit-energy impulse response of each resonance, with shape (mode, sample)."""
        rng = self.rng
        count = self.rng.integers(1, 10)
        cycles = np.where(rng.random(count) < 0.5, rng.uniform(0.03, 0.48, count), 0.48 / 25 ** rng.random(count))
        oversampling = self._draw_log_uniform(1, max(1, self.sample_rate / 10_000)) if self._draw_bernoulli(0.4) else 1
        cycles /= oversampling
        decay = np.maximum(2 * np.pi * cycles * 0.006 * 20 ** rng.random(count), 0.004 / oversampling)
        lags = np.arange(min(int(6 / decay.min()), self.sample_count // 2), dtype=np.float32)
        phase, attenuation = (np.outer(rate.astype(np.float32), lags) for rate in (2 * np.pi * cycles, decay))
        responses = np.exp(-np.minimum(attenuation, 30)) * np.sin(phase)
        return np.asarray(responses / np.linalg.norm(responses, axis=1, keepdims=True))

    def _draw_sensor_gain(self) -> Float32Array:
        """Return the gain at each frequency, of an anti-aliasing filter or a sensor with a lower bandwidth."""
        cutoff = self.rng.uniform(0.75, 0.95) if self._draw_bernoulli(0.7) else self.rng.uniform(0.25, 0.75)
        excess = np.linspace(-cutoff, 1 - cutoff, self.sample_count // 2 + 1, dtype=np.float32).clip(min=0)
        steepness = np.float32(self._draw_bernoulli(0.4) * self._draw_log_uniform(8, 60))
        return np.asarray(np.exp(-np.minimum(steepness * excess, 20)))

    def _apply_transfer_path(self, force: Float32Array) -> np.ndarray:
        """Return the spectrum at the sensor of `force`, through a random mixture of the modes."""
        gains = self.rng.lognormal(0, 1, len(self.modes)) * self.rng.choice([-1, 1], len(self.modes))
        response = gains.astype(np.float32) @ self.modes
        response[0] += self._draw_log_uniform(0.02, 0.7) * np.linalg.norm(gains)
        return np.asarray(
            fft.rfft(force) * fft.rfft(response / np.linalg.norm(response), self.sample_count) * self.sensor_gain
        )

    def _add_source(self, force: Float32Array, power: float) -> None:
        """Add `force`, scaled by its mean fraction of the whitened spectrum in the band where that is highest."""
        spectrum = self._apply_transfer_path(force)
        ratios = self._compute_band_powers(spectrum) / self._compute_reference_power() + 1e-30
        gains = np.geomspace(0.1, 1000, 30) / ratios.max()
        source_fractions = 1 - 1 / (1 + np.outer(gains, ratios))
        # A band must be wide enough for the harmonics of the highest fault frequency.
        max_band_count = max(_BANDS[0][0], self.sample_rate / (8 * self.orders["inner_race"] * self.shaft_hz))
        windows = [
            sliding_window_view(source_fractions[:, : int(fraction * len(ratios))], -(-len(ratios) // count), axis=1)
            for count, fraction in _BANDS
            if count <= max_band_count
        ]
        fractions = np.hstack([window.mean(axis=2) for window in windows]).max(axis=1)
        gain = 3 * power * np.interp(1 / 4, fractions, gains)  # a power of 1/3 is a fraction of 1/4
        self.spectrum += spectrum * np.float32(np.sqrt(gain))

    def _compute_reference_power(self) -> Signal:
        """Return the background power, raised in its weak bands so that a source there is not overrated."""
        return np.minimum(self.background_power + 0.15 * self.background_power.mean(), 1.8 * self.background_power)

    def _compute_band_powers(self, spectrum: np.ndarray) -> Signal:
        band_count = min(len(spectrum) // 32, 192)
        return np.asarray(
            (np.abs(spectrum[len(spectrum) % band_count :]) ** 2).reshape(band_count, -1).mean(axis=1), np.float64
        )

    def _draw_background(self) -> np.ndarray:
        """Return the spectrum of noise modulated by the shaft, cage, rolling elements, blades, a belt and the mains.

        The modulation is smooth, so its harmonics decay, unlike those of impacts.
        """
        rng = self.rng
        orders = self.true_orders
        modulations = [  # probability, order, and maximum depth in energy
            (0.55, 1, 0.5),
            (0.25, orders["cage"], 0.5),
            (0.5, orders["outer_race"], 0.7),
            (0.12, orders["inner_race"], 0.2),
            (0.15, orders["ball"] / rng.choice([1, 2]), 0.2),
            (0.15, rng.integers(2, 14), 0.6),
            (0.2, self._draw_log_uniform(0.2, 14), 0.3),
            (0.25, 2 * self.mains_hz / self.shaft_hz, 0.7),
        ]
        envelope = np.ones(self.sample_count, np.float32)
        for probability, order, max_depth in modulations:
            if self._draw_bernoulli(probability):
                shape = rng.rayleigh(size=5) * rng.uniform(0.15, 0.6) ** np.arange(5)
                amplitudes = shape / shape.max() * self._draw_log_uniform(max_depth / 5, max_depth) / 2
                envelope += self._draw_periodic_wave(
                    order * self.shaft_angle, np.arange(1, 6) * (1 + self._draw_bernoulli(0.15)), amplitudes
                )
        stationary = self._apply_transfer_path(self._draw_white_noise()) * np.float32(self._draw_log_uniform(0.05, 1))
        spectrum = self._apply_transfer_path(envelope * self._draw_white_noise()) + stationary
        noise_floor = self._draw_log_uniform(0.003, 0.2) * np.sqrt(self._compute_band_powers(spectrum).mean())
        electronic_noise = self.rng.standard_normal(2 * len(spectrum), np.float32).view(np.complex64)
        return np.asarray(spectrum + np.float32(noise_floor) * electronic_noise)

    def _add_benign_impacts(self) -> None:
        rng = self.rng
        revolution_count = self.shaft_angle[-1]
        if self._draw_bernoulli(0.5):  # roughness, which the shaft or the cage carries through the load zone
            angles = rng.uniform(0, revolution_count, int(revolution_count * self._draw_log_uniform(6, 80)))
            modulation = np.cos(2 * np.pi * angles * rng.choice([1, self.true_orders["cage"]]) * rng.integers(1, 3))
            amplitudes = rng.normal(size=len(angles)) * rng.lognormal(0, rng.uniform(0, 0.5), len(angles))
            self._add_source(
                self._build_impulse_train(angles, amplitudes * (1 + rng.uniform(0, 0.5) * modulation)),
                self._draw_log_uniform(0.1, 2),
            )
        if self._draw_bernoulli(0.15):  # one or two isolated impacts
            angles = rng.uniform(0, revolution_count, rng.integers(1, 3))
            self._add_source(
                self._widen_impacts(self._build_impulse_train(angles, rng.random(len(angles))), 1, 0.4),
                self._draw_log_uniform(0.02, 0.4),
            )
        if self._draw_bernoulli(0.14):  # inverter switching, at the mains, motor supply or carrier frequency
            supply = rng.choice(
                [self.mains_hz / self.shaft_hz, rng.integers(1, 4) * rng.uniform(1, 1.05)], p=[0.7, 0.3]
            )
            carrier = self.sample_rate / self.shaft_hz / self._draw_log_uniform(3, 30)
            order = carrier if self._draw_bernoulli(0.2) else rng.choice([1, 2, 2, 6]) * supply
            angles = (np.arange(revolution_count * order) + rng.random()) / order
            self._add_source(self._build_impulse_train(angles, np.ones(len(angles))), self._draw_log_uniform(0.03, 1))

    def _draw_periodic_impacts(self) -> Float32Array:
        """Return impacts at fixed shaft angles, with a period of one or two revolutions."""
        rng = self.rng
        period = rng.choice([1, 1, 1, 2])
        positions = rng.random(rng.choice([1, 1, 2, 3]))
        angles = np.add.outer(np.arange(-1, self.shaft_angle[-1] / period), positions) * period
        amplitudes = rng.lognormal(0, rng.uniform(0.05, 0.7), angles.shape) * rng.uniform(0.3, 1, len(positions))
        angles = angles + rng.normal(0, self._draw_log_uniform(5e-4, 0.02), angles.shape)
        return self._widen_impacts(self._build_impulse_train(angles.ravel(), amplitudes.ravel()), 1, 0.4)

    def _draw_defect_impacts(self, location: str, order: float, is_synchronous: bool) -> Float32Array:
        rng = self.rng
        count = int(self.shaft_angle[-1] * order * 1.1) + 4
        slip_std = self._draw_log_uniform(0.003, 0.13) if location == "ball" else self._draw_log_uniform(5e-4, 0.02)
        drift = np.cumsum(rng.normal(0, slip_std * (not is_synchronous), count))
        angles = (
            np.arange(count) - rng.random() + drift + rng.normal(0, self._draw_log_uniform(0.001, 0.02), count)
        ) / order
        amplitudes = rng.lognormal(0, self._draw_log_uniform(0.05, 0.7), count)
        # The load on an outer-race defect varies only if the load rotates.
        if location == "inner_race" or (location == "outer_race" and self._draw_bernoulli(0.45)):
            amplitudes *= self._draw_load_distribution(angles)
        if location == "ball":
            amplitudes *= self._draw_load_distribution(angles * self.true_orders["cage"])
            amplitudes[::2] *= rng.uniform(0.2, 1)  # the impacts on the two races differ
            if self._draw_bernoulli(0.7):  # the defect rotates out of the contact path
                knots = np.linspace(0, count, max(2, int(count / self._draw_log_uniform(4, 120))))
                amplitudes *= np.exp(
                    rng.uniform(0.5, 1.5) * np.interp(range(count), knots, rng.normal(size=len(knots)))
                )
        elif location != "cage" and self._draw_bernoulli(0.35):  # the rolling elements differ
            roller_count = round(self.orders["outer_race"] + self.orders["inner_race"])
            amplitudes *= np.resize(rng.lognormal(0, rng.uniform(0.1, 0.8), roller_count), count)
        impacts = self._build_impulse_train(angles, amplitudes)
        if self._draw_bernoulli(0.2):  # separate impacts at the entry and exit of the spall
            impacts += self._build_impulse_train(
                angles + rng.uniform(0.02, 0.25) / order, amplitudes * rng.uniform(-1, 1)
            )
        return self._widen_impacts(impacts, max(order, 1), 0.2)

    def _draw_load_distribution(self, angles: Signal) -> Signal:
        """Return Stribeck's load distribution at `angles` in revolutions, from a narrow zone to a preloaded bearing."""
        width = self._draw_log_uniform(0.15, 3)
        distance = 1 - np.cos(2 * np.pi * (angles + self.rng.random()))
        return np.asarray(np.maximum(1 - distance / (2 * width), 0) ** 1.5 + self._draw_log_uniform(0.01, 0.3))

    def _build_impulse_train(self, angles: Signal, amplitudes: Signal) -> Float32Array:
        is_inside = (angles >= 0) & (angles < self.shaft_angle[-1])
        indices = np.searchsorted(self.shaft_angle, angles[is_inside])
        return np.bincount(indices, amplitudes[is_inside], self.sample_count).astype(np.float32)

    def _widen_impacts(self, impacts: Float32Array, order: float, probability: float) -> Float32Array:
        """With `probability`, replace each impact by a noise burst, as from an extended, rough defect."""
        if self._draw_bernoulli(probability):
            return self._draw_noise_bursts(impacts, self._draw_log_uniform(0.03, 0.4) / order)
        return impacts

    def _draw_noise_bursts(self, starts: Float32Array, duration_revolutions: float) -> Float32Array:
        window = np.hanning(3 + int(2 * duration_revolutions * self.sample_rate / self.shaft_hz)).astype(np.float32)
        return np.asarray(fft.irfft(fft.rfft(starts) * fft.rfft(window, self.sample_count)) * self._draw_white_noise())

    def _draw_tones(self) -> Float32Array:
        """Return shaft harmonics, bearing tones, gear mesh, mains hum and the tones of other machines."""
        rng = self.rng
        harmonic_numbers = np.arange(1, 13)
        times = self.sample_indices / self.sample_rate
        amplitudes = (
            rng.lognormal(0, 1, 12) * harmonic_numbers ** -rng.uniform(0.3, 2.5) * self._draw_log_uniform(0.003, 2)
        )
        tones = self._draw_periodic_wave(self.shaft_angle, harmonic_numbers, amplitudes * self._draw_bernoulli(0.9))
        max_order = 0.45 * self.sample_rate / self.shaft_hz
        if self._draw_bernoulli(0.3):  # waviness of the outer race
            tones += self._draw_periodic_wave(
                self.true_orders["outer_race"] * self.shaft_angle, harmonic_numbers[:2], rng.lognormal(-3, 1, 2)
            )
        if self._draw_bernoulli(0.35):  # gear mesh and its sidebands
            mesh = np.add.outer(rng.integers(11, 90) * harmonic_numbers[:3], np.arange(-4, 5))
            sidebands = rng.lognormal(0, 0.7, mesh.shape) * rng.uniform(0.1, 0.6) ** np.abs(np.arange(-4, 5))
            tones += self._draw_periodic_wave(
                self.shaft_angle, mesh[mesh < max_order], sidebands[mesh < max_order] * self._draw_log_uniform(0.05, 2)
            )
        if self._draw_bernoulli(0.2):  # a dense series of shaft harmonics
            harmonics = np.arange(1, int(min(max_order, self._draw_log_uniform(30, 400))))
            amplitudes = rng.lognormal(-1, rng.uniform(0.5, 1.5), len(harmonics)) * self._draw_log_uniform(0.05, 1)
            tones += self._draw_periodic_wave(self.shaft_angle, harmonics, amplitudes / np.sqrt(len(harmonics)))
        if self._draw_bernoulli(0.5):
            tones += self._draw_periodic_wave(
                self.mains_hz * times, harmonic_numbers[:6], rng.lognormal(0, 1, 6) * self._draw_log_uniform(0.005, 0.5)
            )
        for _ in range(rng.poisson(1)):  # a carrier and its sidebands
            spacing = rng.choice([2 * self.mains_hz, self.shaft_hz * self._draw_log_uniform(0.5, 14)])
            lines = int(self._draw_log_uniform(2, max(2, max_order * self.shaft_hz / spacing - 2))) + np.arange(-1, 2)
            tones += self._draw_periodic_wave(
                spacing * times, lines, rng.lognormal(0, 1.5, 3) * self._draw_log_uniform(0.01, 0.5)
            )
        return tones

    def _draw_periodic_wave(self, cycles: Signal, harmonics: np.ndarray, amplitudes: Signal) -> Float32Array:
        table_length = _WAVETABLE_LENGTH * (16 if harmonics.max(initial=0) > 16 else 1)
        lines = np.zeros(table_length // 2 + 1, np.complex64)
        lines[harmonics % len(lines)] = (
            amplitudes * np.exp(2j * np.pi * self.rng.random(len(amplitudes))) * table_length / 2
        )
        return np.asarray(fft.irfft(lines).take((cycles * table_length).astype(np.intp) & (table_length - 1)))

    def _draw_smooth_noise(self, knot_count: int | np.integer) -> Float32Array:
        knot_positions = np.linspace(0, self.sample_count, knot_count)
        return np.interp(self.sample_indices, knot_positions, self.rng.normal(size=knot_count)).astype(np.float32)

    def _draw_white_noise(self) -> Float32Array:
        return self.rng.standard_normal(self.sample_count, np.float32)
