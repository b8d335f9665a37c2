from dialmark.conformance import check_backend


def test_conforms():
    check_backend("needle:red")
