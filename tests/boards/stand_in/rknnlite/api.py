from pretend.runtime import Runtime


class RKNNLite(Runtime):
    is_on_a_board = True
