// Segments the middle of a cv::Mat without copying it, and draws the borders there.
//
//     ./opencv_roi photo.jpg outlined.png
#include <iostream>

#include <genseg.hpp>
#include <opencv2/imgcodecs.hpp>

// Borrows 8-bit BGR. A region of interest keeps its parent's row step, and its last row has no padding.
static genseg::Image borrow(const cv::Mat3b &pixels) {
    const std::size_t width = pixels.cols, height = pixels.rows, step = pixels.step;
    return {pixels.data, (height - 1) * step + width * pixels.elemSize(), width, height, genseg::Layout::Bgr, step};
}

int main(int argc, char **argv) try {
    if (argc != 3) {
        std::cerr << "usage: " << argv[0] << " PHOTO OUTLINED.png\n";
        return 2;
    }
    cv::Mat3b photo = cv::imread(argv[1]);
    if (photo.empty()) throw std::runtime_error(std::string("cannot read ") + argv[1]);
    cv::Mat3b middle = photo(cv::Rect(photo.cols / 8, photo.rows / 8, photo.cols * 3 / 4, photo.rows * 3 / 4));

    const genseg::Threads threads;
    const genseg::Labels labels = genseg::Segmenter("fast").segment(borrow(middle), {}, threads);
    std::cout << labels.count << " regions\n";

    for (int y = 1; y < middle.rows; ++y) {
        for (int x = 1; x < middle.cols; ++x) {
            if (labels(x, y) != labels(x - 1, y) || labels(x, y) != labels(x, y - 1)) middle(y, x) = {0, 255, 255};
        }
    }
    if (!cv::imwrite(argv[2], photo)) throw std::runtime_error(std::string("cannot write ") + argv[2]);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
