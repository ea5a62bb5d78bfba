# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Loops over CSR rows, without the GIL."""

from libc.math cimport INFINITY, fabs, fmax, fmin, sinh, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

ctypedef fused Index:
    int32_t
    int64_t

ctypedef fused Value:
    float
    double

cdef enum:
    MARKS = 1 << 13  # so that they stay in the first cache
    LONGEST_STAMPED = 1024  # in longer rows too many columns would share a mark
    AHEAD = 48  # entries


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil


cdef extern from "dbl/parallel.hpp":
    """
    template <class Task, class... Arguments>
    void run_tasks(std::size_t threads, std::size_t count, Task task, Arguments... arguments) {
      dbl::parallel_for({threads, {}}, count, 1, [&](std::size_t i) { task(i, arguments...); });
    }
    """
    # Calls task(i, arguments...) for each i below count, in the core's parallel loop. Cython has
    # no closures without the GIL, so the task and its arguments follow the count.
    void run_tasks(size_t threads, size_t count, ...) except + nogil


cdef inline bint any_repeats(
    const Index* columns, Py_ssize_t count, const Index* suspects, Py_ssize_t n_suspects
) noexcept nogil:
    """Whether any of the suspects, each of which is among the columns, is there twice."""
    cdef Py_ssize_t i, suspect
    cdef int matches = 0
    for suspect in range(n_suspects):
        for i in range(count):
            matches += columns[i] == suspects[suspect]
    return matches > n_suspects


cdef double merged_norm(const Index* columns, const Value* values, Py_ssize_t count) noexcept nogil:
    """Adds up repeated entries first, and neither overflows nor underflows."""
    cdef vector[pair[int64_t, double]] entries
    cdef Py_ssize_t i
    cdef double largest = 0, entry = 0, square = 0
    for i in range(count):
        largest = fmax(largest, fabs(values[i]))
        entries.push_back(pair[int64_t, double](columns[i], values[i]))
    if largest == 0:
        return 0
    sort(entries.begin(), entries.end())
    for i in range(count):
        entry += entries[i].second / largest
        if i + 1 == count or entries[i + 1].first != entries[i].first:
            square += entry * entry
            entry = 0
    return largest * sqrt(square)


cdef struct Sums:
    double score, square


cdef struct Stamps:
    # Each row stamps the low bits of its columns. Only a column that finds its row's stamp there
    # already is a suspect, which may be a repeat.
    uint16_t marks[MARKS]
    uint16_t current
    bint are_needed  # once a row was unsorted
    Py_ssize_t n_suspects


cdef inline Sums add_entries(
    const Index* columns,
    const Value* values,
    Py_ssize_t count,
    const Index* later,
    const double* weights,
    uint64_t width,
    Py_ssize_t outputs,
    Stamps* stamps,
    Index* suspects,
) noexcept nogil:
    """The square is -1 for a bad column. Any stamps are set while the loop waits for weights."""
    cdef Py_ssize_t i, n_suspects = 0
    cdef uint16_t stamp = stamps.current if stamps != NULL else 0
    cdef double value, score = 0, square = 0
    for i in range(count):
        if <uint64_t>columns[i] >= width:
            return Sums(0, -1)
        # A hint, which reads nothing. The weights are too many for the cache.
        prefetch(<void*>(<size_t>weights + <size_t>later[i] * outputs * sizeof(double)))
        value = values[i]
        square += value * value
        score += value * weights[columns[i] * outputs]
        if stamps != NULL:
            if stamps.marks[columns[i] & (MARKS - 1)] == stamp:
                suspects[n_suspects] = columns[i]
                n_suspects += 1
            stamps.marks[columns[i] & (MARKS - 1)] = stamp
    if stamps != NULL:
        stamps.n_suspects = n_suspects
    return Sums(score, square)


cdef inline double score_row(
    const Index* columns,
    const Value* values,
    Py_ssize_t count,
    Py_ssize_t remaining,
    const double* weights,
    uint64_t width,
    Py_ssize_t outputs,
    double* scores,
    Stamps* stamps,
    Index* suspects,
) noexcept nogil:
    """Returns the row's norm; NaN for a value that is not finite, and -1 for a bad column."""
    cdef Py_ssize_t i, t
    cdef const Index* later = columns + (AHEAD if count + AHEAD <= remaining else 0)
    cdef int is_unsorted = 0
    cdef bint is_stamped = stamps.are_needed and count <= LONGEST_STAMPED
    cdef Sums sums
    if is_stamped:  # two calls, so that sorted rows get a loop without the stamps
        sums = add_entries(columns, values, count, later, weights, width, outputs, stamps, suspects)
    else:
        sums = add_entries(columns, values, count, later, weights, width, outputs, NULL, suspects)
    if not sums.square >= 0:
        return sums.square
    scores[0] = sums.score
    for i in range(count if outputs > 1 else 0):
        for t in range(1, outputs):
            scores[t] += values[i] * weights[columns[i] * outputs + t]
    for i in range(1, count):
        is_unsorted |= columns[i] <= columns[i - 1]
    stamps.are_needed |= is_unsorted
    if is_unsorted and (not is_stamped or any_repeats(columns, count, suspects, stamps.n_suspects)):
        return merged_norm(columns, values, count)
    if 1e-280 < sums.square < INFINITY:
        return sqrt(sums.square)
    return merged_norm(columns, values, count)


cdef struct Scoring:
    # The arguments of score_rows whose types are fixed, and how its rows are divided.
    const int64_t* offsets
    const double* weights
    double* scores
    double* norms
    Py_ssize_t rows, entries, width, outputs, parts


cdef void score_part(
    Py_ssize_t part, Scoring job, const Index* columns, const Value* values
) noexcept nogil:
    cdef Py_ssize_t row
    cdef Stamps stamps
    cdef Index suspects[LONGEST_STAMPED]
    memset(&stamps, 0, sizeof(stamps))
    for row in range(job.rows * part // job.parts, job.rows * (part + 1) // job.parts):
        stamps.current += 1
        job.norms[row] = score_row(
            columns + job.offsets[row],
            values + job.offsets[row],
            job.offsets[row + 1] - job.offsets[row],
            job.entries - job.offsets[row],
            job.weights,
            job.width,
            job.outputs,
            job.scores + row * job.outputs,
            &stamps,
            &suspects[0],
        )


def score_rows(
    const int64_t[::1] offsets,
    const Index[::1] columns,
    const Value[::1] values,
    const double[:, ::1] weights,
    double[:, ::1] scores,
    double[::1] norms,
    int threads,
):
    """Write each row's products with the columns of ``weights``, and its norm, in one pass.

    The offsets ascend and lie within the entries, of which there is at least one. ``scores``
    starts at zero. A norm that is negative or NaN marks a bad row.
    """
    cdef Scoring job = Scoring(
        offsets=&offsets[0],
        weights=&weights[0, 0],
        scores=&scores[0, 0],
        norms=&norms[0],
        rows=norms.shape[0],
        entries=columns.shape[0],
        width=weights.shape[0],
        outputs=weights.shape[1],
        parts=8 * threads,
    )
    with nogil:
        run_tasks(threads, job.parts, score_part[Index, Value], job, &columns[0], &values[0])


cdef inline void promote(double* exponent, double* weight, double step) noexcept nogil:
    exponent[0] = fmax(fmin(exponent[0] + step, 300), -300)
    weight[0] = sinh(exponent[0])


cdef struct Lesson:
    # The arguments of winnow, and a count of mistakes for each learner.
    const int64_t* offsets
    const int64_t* columns
    const double* values
    const int64_t* order
    const int64_t* labels
    const int64_t* positives
    double* exponents
    double* weights
    int64_t* mistakes
    double rate, constant
    Py_ssize_t rows, width


cdef void teach(Py_ssize_t learner, Lesson lesson) noexcept nogil:
    cdef double* exponents = lesson.exponents + learner * lesson.width
    cdef double* weights = lesson.weights + learner * lesson.width
    cdef Py_ssize_t i, at, row, column, last = lesson.width - 1, mistakes = 0
    cdef double sign, score
    for i in range(lesson.rows):
        row = lesson.order[i]
        sign = 1 if lesson.labels[row] == lesson.positives[learner] else -1
        score = lesson.constant * weights[last]
        for at in range(lesson.offsets[row], lesson.offsets[row + 1]):
            score += lesson.values[at] * weights[lesson.columns[at]]
        if sign * score > 0:
            continue
        mistakes += 1
        promote(&exponents[last], &weights[last], lesson.rate * sign * lesson.constant)
        for at in range(lesson.offsets[row], lesson.offsets[row + 1]):
            column = lesson.columns[at]
            promote(&exponents[column], &weights[column], lesson.rate * sign * lesson.values[at])
    lesson.mistakes[learner] = mistakes


def winnow(
    const int64_t[::1] offsets,
    const int64_t[::1] columns,
    const double[::1] values,
    const int64_t[::1] order,
    const int64_t[::1] labels,
    const int64_t[::1] positives,
    double rate,
    double constant,
    double[:, ::1] exponents,
    double[:, ::1] weights,
    int threads,
):
    """Show valid rows, in this order, to one balanced Winnow for each of the positive classes.

    A weight is the sinh of its exponent: the difference of a promoted and a demoted part. The last
    one is that of a column whose value is ``constant``. Returns the number of mistakes.
    """
    cdef vector[int64_t] mistakes = vector[int64_t](positives.shape[0])
    cdef Lesson lesson = Lesson(
        offsets=&offsets[0],
        columns=&columns[0],
        values=&values[0],
        order=&order[0],
        labels=&labels[0],
        positives=&positives[0],
        exponents=&exponents[0, 0],
        weights=&weights[0, 0],
        mistakes=mistakes.data(),
        rate=rate,
        constant=constant,
        rows=order.shape[0],
        width=weights.shape[1],
    )
    with nogil:
        run_tasks(threads, mistakes.size(), teach, lesson)
    return sum(mistakes)
