#include <vector>

int main() {
    std::vector<int> numbers{4, 5, 6};
    return numbers[0] - 4;
}
