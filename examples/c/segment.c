/* Splits a photograph into regions, and writes their labels as a 16-bit PGM.
 *
 *     cc segment.c $(pkg-config --cflags --libs genseg) -o segment
 *     ./segment photo.jpg labels.pgm
 */
#include <stdio.h>

#include <genseg.h>

static int show_progress(float fraction, void *stream) {
    fprintf(stream, "\r%3.0f%%", 100 * fraction);
    return 0; /* Anything else cancels. */
}

static int write_pgm(const char *path, const GensegLabelView *labels) {
    FILE *file = fopen(path, "wb");
    if (!file) return 0;
    fprintf(file, "P5\n%zu %zu\n65535\n", labels->width, labels->height);
    for (size_t i = 0; i < labels->width * labels->height; i++) {
        fputc((int)(labels->data[i] >> 8), file);
        fputc((int)(labels->data[i] & 0xFF), file);
    }
    const int intact = !ferror(file);
    return fclose(file) == 0 && intact;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s PHOTO LABELS.pgm\n", argv[0]);
        return 2;
    }
    GensegThreads *threads = NULL;
    GensegSegmenter *segmenter = NULL;
    GensegPicture *picture = NULL;
    GensegLabels *labels = NULL;
    GensegRun run;
    GensegImage image; /* For pixels of your own, fill this in yourself. */
    GensegLabelView view;

    /* GENSEG_OK is 0, so each chain stops at its first failure. */
    int failed = genseg_threads_new(0, &threads) || genseg_run_init(&run, sizeof run);
    run.threads = threads;
    run.progress = show_progress;
    run.user = stderr;
    failed = failed || genseg_segmenter_load("fast", NULL, NULL, NULL, &segmenter) ||
             genseg_picture_read(argv[1], 0, NULL, &picture) || genseg_picture_image(picture, &image) ||
             genseg_segmenter_segment(segmenter, &image, NULL, NULL, &run, &labels) ||
             genseg_labels_view(labels, &view);

    if (failed) {
        fprintf(stderr, "\r%s\n", genseg_last_error());
    } else if (!write_pgm(argv[2], &view)) {
        fputc('\r', stderr);
        perror(argv[2]);
        failed = 1;
    } else {
        fputc('\n', stderr);
        printf("%zu regions\n", view.count);
    }

    genseg_labels_free(labels);
    genseg_picture_free(picture);
    genseg_segmenter_free(segmenter);
    genseg_threads_free(threads);
    return failed;
}
