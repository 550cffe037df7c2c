from classmark.io.manuscripts.formats.text_normalization import decode_legacy_font


def test_decode_legacy_font_converts_only_tcvn_fonts():
    assert decode_legacy_font("nghiªn cøu", ".VnTime") == "nghiên cứu"
    assert decode_legacy_font("nghiªn cøu", "ABCDEF+VnTimeH") == "NGHIÊN CỨU"
    assert decode_legacy_font("søn", "Times") == "søn"
