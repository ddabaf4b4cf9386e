#include "base/decoder.h"

static void put_ascii(struct decoder *decoder, unsigned character, struct buffer *out) {
    if (character != '\n' || !decoder->after_cr)
        buffer_add_char(out, character == '\r' ? '\n' : (int)character);
    decoder->after_cr = character == '\r';
}

static void put_code(struct decoder *decoder, uint32_t code, struct buffer *out) {
    if (code < 0x80 || code == 0xa0) {
        put_ascii(decoder, code == 0xa0 ? ' ' : code, out);
    } else if (code != 0xfeff) {
        int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        buffer_add_char(out, (int)((0xff80U >> tail & 0xff) | code >> (6 * tail)));
        while (tail--)
            buffer_add_char(out, (int)(0x80 | (code >> (6 * tail) & 0x3f)));
        decoder->after_cr = false;
    }
}

/* Each step takes what it can from the front of `left` bytes, and returns how many: 0 when it needs more. */

static size_t step_utf16(struct decoder *decoder, const unsigned char *at, size_t left, struct buffer *out) {
    int high = decoder->encoding == ENCODING_UTF16LE;
    if (left < 2)
        return 0;
    uint32_t unit = (uint32_t)at[high] << 8 | at[!high];
    if ((unit & 0xfc00) == 0xd800) {
        if (left < 4)
            return 0;
        uint32_t second = (uint32_t)at[2 + high] << 8 | at[2 + !high];
        if ((second & 0xfc00) == 0xdc00) {
            put_code(decoder, 0x10000 + ((unit & 0x3ff) << 10 | (second & 0x3ff)), out);
            return 4;
        }
    }
    put_code(decoder, (unit & 0xf800) == 0xd800 ? 0xfffd : unit, out);
    return 2;
}

static size_t step_utf8(struct decoder *decoder, const unsigned char *at, size_t left, bool last, struct buffer *out) {
    if (!last && ((at[0] == 0xef && left < 3) || (at[0] == 0xc2 && left < 2)))
        return 0;
    if (left >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0)
        return 3;
    if (left >= 2 && at[0] == 0xc2 && at[1] == 0xa0) {
        put_ascii(decoder, ' ', out);
        return 2;
    }
    if (at[0] == '\r' || at[0] == '\n') {
        put_ascii(decoder, at[0], out);
        return 1;
    }
    size_t run = 1;
    while (run < left && at[run] != '\r' && at[run] != 0xef && at[run] != 0xc2)
        run++;
    buffer_add(out, at, run);
    decoder->after_cr = false;
    return run;
}

static void decide(struct decoder *decoder, const unsigned char *at, size_t length) {
    /* Without a mark, UTF-16 shows as two ASCII characters that each come with a zero byte. */
    bool little = length >= 4 && at[0] && !at[1] && at[2] && !at[3];
    bool big = length >= 4 && !at[0] && at[1] && !at[2] && at[3];
    if (little || (length >= 2 && at[0] == 0xff && at[1] == 0xfe))
        decoder->encoding = ENCODING_UTF16LE;
    else if (big || (length >= 2 && at[0] == 0xfe && at[1] == 0xff))
        decoder->encoding = ENCODING_UTF16BE;
    else
        decoder->encoding = ENCODING_UTF8;
}

void decoder_feed(struct decoder *decoder, const char *data, size_t length, struct buffer *out) {
    AUTO_BUFFER struct buffer input = {0};
    buffer_add(&input, decoder->held, decoder->held_count);
    buffer_add(&input, data, length);
    if (decoder->encoding == ENCODING_UNDECIDED && (input.length >= 4 || !length))
        decide(decoder, (unsigned char *)input.data, input.length);

    while (input.length && decoder->encoding != ENCODING_UNDECIDED) {
        const unsigned char *at = (unsigned char *)input.data;
        size_t used = decoder->encoding == ENCODING_UTF8 ? step_utf8(decoder, at, input.length, !length, out)
                                                         : step_utf16(decoder, at, input.length, out);
        if (!used)
            break;
        buffer_drop(&input, used);
    }
    decoder->held_count = input.length;
    memcpy(decoder->held, input.data, input.length);
}

char *decode_text(const char *data, size_t length) {
    struct decoder decoder = {0};
    AUTO_BUFFER struct buffer out = {0};
    decoder_feed(&decoder, data, length, &out);
    decoder_feed(&decoder, NULL, 0, &out);
    return strlen(buffer_text(&out)) == out.length ? xstrdup(buffer_text(&out)) : NULL;
}
