"""Training, gradients and the rest of TensorFlow, mixed with ordinary Python."""

import gc

import keras
import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def ints(*values):
    return tf.constant(values, tf.int32)


def dense(units, seed, **options):
    return keras.layers.Dense(units, kernel_initializer=keras.initializers.GlorotUniform(seed), **options)


def case_step_skipped_when_the_loss_is_not_finite(function):
    model, optimizer = dense(1, 1), keras.optimizers.Adam(0.1)

    @function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(x) ** 2)
        if not tf.math.is_finite(loss):
            print("skipped")
            return None
        optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
        return loss

    return [step(tf.fill([1, 2], value)) for value in (1.0, float("inf"), 2.0)], model.get_weights()


def case_whole_training_loop_with_early_stopping(function):
    model, optimizer = (
        keras.Sequential([dense(3, 1, activation="tanh"), dense(1, 2)]),
        keras.optimizers.SGD(0.1, 0.5),
    )
    x = tf.reshape(tf.range(8.0), [4, 2]) / 8
    data = tf.data.Dataset.from_tensor_slices((x, x[:, :1])).batch(3)

    @function
    def fit(tolerance):
        history = []
        for epoch in range(100):
            losses = []
            for step, (inputs, targets) in enumerate(data):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_mean((model(inputs) - targets) ** 2)
                optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
                losses.append(loss)
            history.append(sum(losses) / len(losses))
            if history[-1] < tolerance:
                break
        return epoch, step, history

    return fit(tf.constant(0.01)), fit(tf.constant(0.005))


def case_each_branch_asks_the_tape(function):
    w = tf.Variable(2.0)

    @function
    def slope(x):
        with tf.GradientTape() as tape:
            square, cube = (w * x) ** 2, (w * x) ** 3
        if x > 0:
            return tape.gradient(square, w)
        return tape.gradient(cube, w)

    return [slope(x) for x in floats(1, -1)]


def case_gradient_after_a_loop_and_an_early_return(function):
    w = tf.Variable(1.1)

    @function
    def slope(x, n):
        with tf.GradientTape() as tape:
            for _ in range(n):
                x = tf.sin(x * w)
                if x < 0:
                    x *= w
        if x > 0.99:
            return 0.0
        return tape.gradient(x, w)

    return [slope(x, tf.constant(3)) for x in floats(0.3, -0.3)]


def hazard_gradient_for_a_value_from_inside_a_branch(function):
    @function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            if x > 0:
                hidden = x * 2
                out = hidden * hidden
            else:
                hidden = x * 3
                out = hidden + 1
        return tape.gradient(out, hidden)

    return [slope(x) for x in floats(1, -1)]


def case_gradients_for_every_hidden_state(function):
    @function
    def sensitivities(xs):
        with tf.GradientTape() as tape:
            tape.watch(xs)
            state, states = tf.constant(0.0), []
            for x in xs:
                state = tf.tanh(state + x)
                states.append(state)
        return tape.gradient(state, states)

    return sensitivities(floats(0.1, 0.2, 0.3))


def case_gradient_through_a_list_that_reads_itself(function):
    @function
    def slope(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            terms = [tf.ones_like(x), x]
            for _ in range(n):
                terms.append(2 * x * terms[-1] - terms[-2])
                if len(terms) > 3:
                    terms.pop(0)
            total = tf.reduce_sum(tf.concat(terms, 0))
        return tape.gradient(total, x)

    return [slope(floats(0.3, -0.5), n) for n in ints(4, 0)]


def case_gradient_accumulation_across_calls(function):
    class Accumulating:
        def __init__(self):
            self.w, self.sums, self.count = tf.Variable([1.0, 2.0]), None, 0

        @function
        def step(self, x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum((self.w * x) ** 2)
            gradients = tape.gradient(loss, [self.w])
            self.sums = gradients if self.sums is None else [a + b for a, b in zip(self.sums, gradients)]
            self.count += 1
            if self.count % 3 == 0:
                self.w.assign_sub(0.01 * self.sums[0])
                self.sums = None

    trainer = Accumulating()
    for x in floats(1, 2, 3, 1, 2, 3, 1, 2):
        trainer.step(x)
    return trainer.w, trainer.sums


def case_discriminator_frozen_for_the_generator_step(function):
    generator, critic = dense(2, 1), dense(1, 2)
    both = keras.Sequential([keras.Input([2]), generator, critic])

    @function
    def step(x):
        critic.trainable = False
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(both(x))
        for weight, gradient in zip(both.trainable_weights, tape.gradient(loss, both.trainable_weights)):
            weight.assign_sub(0.1 * gradient)
        critic.trainable = True

    for _ in range(3):
        step(tf.ones([1, 2]))
    return both.get_weights(), critic.trainable


def case_layer_with_an_adaptive_number_of_steps(function):
    class Ponder(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.limit = 0.5

        def build(self, shape):
            self.gain = self.add_weight(shape=(), initializer=keras.initializers.Constant(0.7))

        def call(self, x):
            while tf.reduce_max(x) > self.limit:
                x = x * self.gain
            return x

    model = keras.Sequential([Ponder(), keras.layers.Lambda(lambda x: x if tf.reduce_sum(x) > 0 else -x)])
    model.layers[0].build([None, 2])

    @function
    def forward(x):
        return model.layers[1].function(model.layers[0](x))

    results = [forward(tf.constant([[3.0, -9.0]]))]
    model.layers[0].limit = 2.0
    return results + [forward(tf.constant([[3.0, -9.0]]))]


def case_module_with_many_layers_in_an_index_loop(function):
    class Deep(tf.Module):
        def __init__(self):
            self.gains = [tf.Variable(1.0 + i / 100) for i in range(40)]

        @function
        def __call__(self, x):
            for i in range(len(self.gains)):
                x = tf.tanh(x * self.gains[i])
            return x

    return Deep()(floats(0.5, -1))


def case_variable_created_inside_a_tensor_loop(function):
    class Lazy:
        built = False

        def __call__(self, x):
            if not self.built:
                self.total, self.built = tf.Variable(tf.zeros_like(x)), True
            return self.total.assign_add(x) + 0

    lazy = Lazy()

    @function
    def run(xs):
        return [lazy(x) for x in xs]

    return run(floats(1, 2, 3)), run(floats(4, 5, 6))


def case_variable_initialised_from_a_loop_result(function):
    holder = []

    @function
    def centred(x):
        while tf.norm(x) > 1:
            x /= 2
        if not holder:
            holder.append(tf.Variable(x))
        return x - holder[0]

    return [centred(x) for x in (floats(3, 4), floats(9, 1))]


def case_callbacks_with_python_control_flow(function):
    def leaky(x):
        return x if x > 0 else 0.1 * x

    @function
    def mapped(xs):
        data = tf.data.Dataset.from_tensor_slices(xs).map(leaky)
        by_cond = tf.cond(xs[0] > 0, lambda: leaky(xs[1]), lambda: leaky(xs[2]))
        return tf.map_fn(leaky, xs), [x for x in data], by_cond

    return mapped(floats(1, -2, 3))


def case_python_number_first_in_a_binary_operation(function):
    @function
    def hinge(x):
        count = 0
        for value in x:
            count += int(value > 0)
        return tf.maximum(0, x), tf.where(x > 0, count, x), tf.one_hot(count, 4), tf.zeros([count])

    return hinge(tf.constant([1.0, -2.0, 3.0], tf.float64))


def case_shape_error_only_when_reached(function):
    @function
    def combine(a, b, fuse):
        return a + b if fuse else tf.concat([a, b], 0)

    results = [combine(floats(1, 2), floats(1, 2, 3), tf.constant(False))]
    try:
        combine(floats(1, 2), floats(1, 2, 3), tf.constant(True))
    except tf.errors.InvalidArgumentError as error:
        results.append(type(error).__name__)
    return results


def case_dataset_iterator_until_it_stops(function):
    @function
    def total(iterator, steps):
        result = 0.0
        try:
            for _ in range(steps):
                result += next(iterator)
        except StopIteration:
            result = -result
        return result

    iterator = iter(tf.data.Dataset.from_tensor_slices(floats(1, 2, 3)))
    return [total(iterator, steps) for steps in ints(2, 2, 1)]


def case_seed_set_inside_the_function(function):
    @function
    def noise():
        tf.random.set_seed(3)
        return tf.random.normal([2]), tf.random.shuffle(tf.range(50)), tf.random.categorical([[0.0, 0.0]], 40)

    first, second = noise(), noise()
    tf.random.set_seed(None)
    return [bool(tf.reduce_all(a == b)) for a, b in zip(first, second)], tf.sort(first[1])


def case_keras_seed_setter_repeats_dropout(function):
    @function
    def noisy(x):
        return keras.random.dropout(x, 0.5) + tf.random.uniform([20])

    runs = []
    for seed in (1, 1, 2):
        keras.utils.set_random_seed(seed)
        gc.collect()  # The variable behind the earlier seed goes, and with it the trace.
        runs.append([noisy(tf.ones([20])).numpy().tolist() for _ in range(2)])
    tf.random.set_seed(None)
    return runs[0] == runs[1], runs[0] != runs[2], runs[0][0] != runs[0][1]


def case_string_tensors_in_conditions(function):
    @function
    def shout(words):
        kept = []
        for word in words:
            if word and word not in ("a", "the"):
                kept.append(tf.strings.upper(word))
        return tf.strings.reduce_join(kept, separator=" ")

    return shout(tf.constant(["the", "cat", "", "sat"]))
